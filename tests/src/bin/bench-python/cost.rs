//! The requests that a service loses to memleak, and to its peers.

use std::process::Command;

use memleak_tests::{
    Child,
    bench::{Mean, Table, lost_to_a_trace, pin, ratios},
    python,
};

use crate::packages::python_with;

fn start(interpreter: Command, way: &str) -> Child {
    let target =
        Child::ready(&mut python::script(interpreter, &format!("service.py {way} plain 0 200")));
    pin(target.pid(), 0);
    target
}

pub fn run() {
    let table = Table::start(
        "Requests lost by a service that is flat out, and leaks 200 objects a second. Goal for memleak: at most 2%.",
        &["Tool", "Leak", "Lost, %", "Goal"],
    );
    for way in ["instance", "small"] {
        let mut both = [way; 2].map(|way| start(python::interpreter(), way));
        let (lost, process) = lost_to_a_trace(&mut both);
        assert!(process["overhead"]["aim"]["birthplaces"].as_u64() > Some(0));
        table.row(&["memleak", way, &lost.to_string(), lost.against(2.0)]);
    }
    let memray = ["-m", "memray", "run", "--quiet", "--force", "--output", "/dev/null"];
    let peers: [(_, &[&str]); 4] = [
        ("tracemalloc, 1 frame", &["-Xtracemalloc=1"]),
        ("tracemalloc, 25 frames", &["-Xtracemalloc=25"]),
        ("memray, which misses small objects", &memray),
        (
            "memray --trace-python-allocators",
            &[&memray[..], &["--trace-python-allocators"]].concat(),
        ),
    ];
    for (name, options) in peers {
        let mut interpreter = python_with("memray");
        interpreter.args(options);
        let mut both = [interpreter, python::interpreter()].map(|it| start(it, "instance"));
        let lost = Mean::of(ratios(&mut both, 3).iter().map(|ratio| 100.0 * (1.0 - ratio)));
        table.row(&[name, "instance", &lost.to_string(), ""]);
    }
}
