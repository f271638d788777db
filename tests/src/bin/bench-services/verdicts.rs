//! What `trace --tree` says, beside the truth.

use std::{fs, time::Instant};

use memleak_tests::{
    Cgroup, Child, Trace,
    bench::{Table, goal, in_parallel, percent},
    servers::{Prefork, Server, is_the_leak},
    wait_until,
};
use serde_json::Value;

const RUNS: usize = 3;

#[derive(Clone, Copy)]
enum Case {
    Own(Prefork),
    /// With the file that leaks, if any does.
    Real(fn() -> Server, Option<&'static str>),
}

/// The service, and what was said meanwhile.
fn trace(pid: u32, duration: &str) -> (Value, String) {
    let words = ["--tree", &pid.to_string(), "--duration", duration];
    let mut trace = Trace::start(|command| _ = command.args(words));
    let said = trace.child.finish().success().stderr;
    (trace.report().service().clone(), said)
}

pub fn pooled() {
    let (paced, busy) = (Prefork::default(), Prefork { workers: 2, rate: 0, ..Prefork::default() });
    let cases = [
        ("Prefork, 4 workers", Case::Own(paced)),
        ("Prefork, 2 workers flat out", Case::Own(busy)),
        ("Prefork, 200 workers", Case::Own(Prefork { workers: 200, rate: 100, ..paced })),
        ("gunicorn", Case::Real(|| Server::gunicorn(true), Some("app.py"))),
        ("Healthy prefork", Case::Own(Prefork { leaks: 0, ..paced })),
        ("Healthy prefork, flat out", Case::Own(Prefork { leaks: 0, ..busy })),
        ("Healthy gunicorn", Case::Real(|| Server::gunicorn(false), None)),
        ("nginx", Case::Real(Server::nginx, None)),
        ("PostgreSQL", Case::Real(Server::postgres, None)),
    ];
    let columns = ["Service", "Verdict", "Findings", "Right line", "Told after, s", "Rate", "Goal"];
    let table = Table::start("Forty seconds of workers that live for eight.", &columns);
    in_parallel(cases.iter().flat_map(|case| [case; RUNS]).collect(), |&(name, case), _| {
        let ((service, said), file, truth) = match case {
            Case::Own(it) => {
                let file = (it.leaks > 0).then_some("prefork.c");
                let server = it.start();
                (trace(server.pid(), "40s"), file, file.map(|_| it.leak_rate()))
            }
            Case::Real(start, file) => {
                let mut server = start();
                let outcome = trace(server.parent.pid(), "40s");
                server.check();
                (outcome, file, None)
            }
        };
        let groups = service["groups"].as_array().expect("groups");
        let is_named = file.map(|file| is_the_leak(&service["groups"][0]["frame"], file));
        let (is_leaking, told) =
            (service["verdict"] == "leaking", said.lines().rfind(|it| it.contains(" leaks: ")));
        let met = is_named.map_or(!is_leaking && told.is_none(), |right| {
            is_leaking && right && groups.len() == 1
        });
        if !met {
            eprintln!("{said}{}", service["groups"]);
        }
        let rate = service["growth_bytes_per_second"].as_f64();
        table.row(&[
            name,
            service["verdict"].as_str().expect("a verdict"),
            &groups.len().to_string(),
            is_named.map_or("", |right| if right { "yes" } else { "no" }),
            told.and_then(|line| line.split(' ').nth(1)).unwrap_or_default(),
            &percent(rate.zip(truth).map(|(rate, truth)| rate / truth - 1.0)),
            goal(met),
        ]);
    });
}

pub fn limit() {
    let columns = [
        "Workers",
        "Block, bytes",
        "Preloaded, MiB",
        "Foretold, s",
        "Killed after, s",
        "Error",
        "Goal ≤ 20%",
    ];
    let table = Table::start("The time left under a limit of 96 MiB, after 25 s.", &columns);
    let lasting = Prefork { life_ms: 0, rate: 200, ..Prefork::default() };
    let cases = vec![
        Prefork { workers: 1, leaks: 5000, size: 200, ..lasting },
        Prefork { workers: 4, leaks: 60, size: 4000, ..lasting },
        Prefork { workers: 4, leaks: 2, size: 100_000, preload_mib: 32, ..lasting },
        Prefork { workers: 40, leaks: 100, size: 200, preload_mib: 8, ..lasting },
    ];
    in_parallel(cases, |prefork, _| {
        let cgroup = Cgroup::new("bench", 96 << 20);
        let server = Child::ready(&mut cgroup.enclose(&prefork.command()));
        let workers =
            || fs::read_to_string(format!("/proc/{0}/task/{0}/children", server.pid())).ok();
        let first = workers();
        let (service, began) = (trace(server.pid(), "25s").0, Instant::now());
        wait_until("the kill", || workers() != first);
        let (told, left) =
            (service["time_to_limit_seconds"].as_f64(), began.elapsed().as_secs_f64());
        let error = told.map(|told| told / left - 1.0);
        table.row(&[
            &*prefork.workers.to_string(),
            &prefork.size.to_string(),
            &prefork.preload_mib.to_string(),
            &told.map_or("not told".to_owned(), |told| format!("{told:.0}")),
            &format!("{left:.0}"),
            &percent(error),
            goal(error.is_some_and(|it| it.abs() <= 0.2)),
        ]);
    });
}
