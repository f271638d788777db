//! The requests that a service loses, flat out, against an untraced twin on the same core.

use std::{process::Command, thread::sleep, time::Duration};

use memleak_tests::{
    Child, Trace,
    bench::{Mean, Table, pin},
    python,
};

use crate::packages::python_with;

/// Enough for a hunt to have begun, and then so many slices of so many seconds.
const WARM_UP: u64 = 12;
const SLICES: (usize, u64) = (8, 4);

fn start(interpreter: Command, way: &str) -> Child {
    let target =
        Child::ready(&mut python::script(interpreter, &format!("service.py {way} plain 0 200")));
    pin(target.pid(), 0);
    target
}

/// The first one's requests for each of the second's, in each slice.
fn ratios(both: &mut [Child; 2], slices: usize) -> Vec<f64> {
    let mut served = || both.each_mut().map(|it| it.ask_number("served") as f64);
    let slice = |_| {
        let first = served();
        sleep(Duration::from_secs(SLICES.1));
        let last = served();
        (last[0] - first[0]) / (last[1] - first[1])
    };
    (0..slices).map(slice).collect()
}

pub fn run() {
    let table = Table::start(
        "Requests lost by a service that is flat out, and leaks 200 objects a second. Goal for memleak: at most 2%.",
        &["Tool", "Leak", "Lost, %", "Goal"],
    );
    for way in ["instance", "small"] {
        let mut both = [way; 2].map(|way| start(python::interpreter(), way));
        let mut untraced = ratios(&mut both, SLICES.0 / 2);
        let trace = Trace::attach(both[0].pid(), &[]);
        pin(trace.child.pid(), 1);
        sleep(Duration::from_secs(WARM_UP));
        let traced = ratios(&mut both, SLICES.0);
        assert!(trace.stop().process()["overhead"]["aim"]["birthplaces"].as_u64() > Some(0));
        // Twins differ a little by where their memory lies.
        untraced.extend(ratios(&mut both, SLICES.0 / 2));
        let usual = Mean::of(untraced).value;
        let lost = Mean::of(traced.iter().map(|ratio| 100.0 * (1.0 - ratio / usual)));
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
