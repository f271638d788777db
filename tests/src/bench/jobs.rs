//! Runs cases side by side: as many as there are cores, or `$MEMLEAK_BENCH_JOBS`.

use std::{sync::Mutex, thread};

/// `run` also gets the number of a core that it may have to itself, if there are enough.
pub fn in_parallel<Case: Send>(cases: Vec<Case>, run: impl Fn(Case, usize) + Sync) {
    let cores = thread::available_parallelism().expect("a count of cores");
    let jobs = std::env::var("MEMLEAK_BENCH_JOBS").map_or(Ok(cores), |jobs| jobs.parse());
    let cases = Mutex::new(cases.into_iter());
    let (next, run) = (&|| cases.lock().expect("no panic under the lock").next(), &run);
    thread::scope(|scope| {
        for job in 0..jobs.expect("a positive number in MEMLEAK_BENCH_JOBS").get() {
            scope.spawn(move || std::iter::from_fn(next).for_each(|it| run(it, job % cores)));
        }
    });
}

/// Keeps all the threads of a process on one core.
pub fn pin(pid: u32, core: usize) {
    let mut command = std::process::Command::new("taskset");
    crate::run(command.args(["-a", "-c", "-p", &core.to_string(), &pid.to_string()])).success();
}
