//! The sqlite3 shell, loading INSERT statements into an indexed table in memory.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use memleak_tests::{Child, Program, bench::Slice};

const ROWS_PER_UNIT: usize = 200;
const UNITS_PER_SCRIPT: usize = 10;

/// Writes the scripts, and returns the command line.
pub fn prepare(folder: &Path) -> Vec<String> {
    let insert = |n| format!("INSERT INTO t VALUES({n}, 'user{}', hex(randomblob(20)));\n", n * 37);
    let inserts: String = (0..ROWS_PER_UNIT).map(insert).collect();
    // Each unit starts from an empty table, so that all are the same work.
    let unit = format!("BEGIN; DELETE FROM t;\n{inserts}COMMIT; SELECT now();\n");
    let start = format!(
        ".load '{}'\nCREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT UNIQUE, body TEXT);\n\
         SELECT 'ready';\n",
        Program::new("bench/sqlite_clock.c").shared().build().display()
    );
    for (name, script) in [("start.sql", start), ("units.sql", unit.repeat(UNITS_PER_SCRIPT))] {
        fs::write(folder.join(name), script).expect("a writable temporary folder");
    }
    ["/usr/bin/sqlite3", "-batch", "-bail", "-init", "start.sql"].map(String::from).into()
}

pub fn run(shell: &mut Child, milliseconds: u64) -> Slice {
    let end = Instant::now() + Duration::from_millis(milliseconds);
    let mut ticks = Vec::new();
    // One script is always queued, so that the shell never waits.
    shell.send(".read units.sql");
    loop {
        let more = Instant::now() < end;
        if more {
            shell.send(".read units.sql");
        }
        let tick = |_| shell.read_line().parse::<f64>().expect("a time");
        ticks.extend((0..UNITS_PER_SCRIPT).map(tick));
        if !more {
            return Slice::from_ticks(&[ticks], ROWS_PER_UNIT as f64);
        }
    }
}
