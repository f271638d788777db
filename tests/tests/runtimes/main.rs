//! Real Java, Go and Node processes: the machine's, or those of `$MEMLEAK_TEST_TOOLS`.
//!
//! Each test's name begins with its language, so that one can be run alone.

mod census;
mod damage;
mod findings;
mod frames;
mod healthy;

use memleak_tests::{Child, Process, Report, memleak, run};
use serde_json::Value;

#[track_caller]
fn heap(target: &Child, options: &[&str]) -> Process {
    let mut command = memleak(&["heap", &target.pid().to_string(), "--format", "json"]);
    Report::parse(&run(command.args(options)).success().stdout).process().clone()
}

#[track_caller]
fn class<'a>(process: &'a Process, name: &str) -> &'a Value {
    let types = process["heap"]["types"].as_array().expect("a heap");
    let found = types.iter().find(|kind| kind["name"] == name);
    found.unwrap_or_else(|| panic!("no class {name}: {:?}", process.warnings))
}

fn wait_for_requests(target: &mut Child, count: u64) {
    let first = target.ask_number("served");
    memleak_tests::wait_until("requests", || target.ask_number("served") >= first + count);
}
