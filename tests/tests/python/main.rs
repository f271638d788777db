//! Real Python processes: Debian's, or those of `$MEMLEAK_TEST_PYTHON`.

mod census;
mod findings;
mod frames;
mod healthy;

use memleak_tests::{Child, Process, Report, memleak, python, run};
use serde_json::Value;

fn start(line: &str) -> Child {
    Child::ready(&mut python::script(python::interpreter(), line))
}

#[track_caller]
fn heap(target: &Child, options: &[&str]) -> Process {
    let mut command = memleak(&["heap", &target.pid().to_string(), "--format", "json"]);
    Report::parse(&run(command.args(options)).success().stdout).process().clone()
}

fn types(process: &Process) -> &[Value] {
    process["heap"]["types"].as_array().expect("a heap")
}

#[track_caller]
fn class<'a>(process: &'a Process, name: &str) -> &'a Value {
    let found = types(process).iter().find(|kind| kind["name"] == name);
    found.unwrap_or_else(|| panic!("no class {name}: {:?}", process.warnings))
}
