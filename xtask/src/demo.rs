//! `cargo xtask demo`: finds the leak in a small server that is already running.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{
    setup::{self, Purpose},
    shell::{self, as_root, step},
};

const SOURCE: &str = "tests/programs/demo/server.c";

pub fn run() -> Result<()> {
    setup::install(&[Purpose::Demo])?;
    step("building memleak");
    let built = shell::build(&["--release"])?;
    let memleak = built.get("memleak")?;

    step(&format!("starting {SOURCE}, built with -O2 and no frame pointers"));
    let program = memleak.with_file_name("demo-server");
    let flags = ["-O2", "-g", "-fomit-frame-pointer", SOURCE, "-o"];
    shell::run(Command::new("gcc").args(flags).arg(&program))?;
    // The server runs until its input closes, so it ends with this task however that ends.
    let mut server = Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let output = server.stdout.take().context("the server has no output")?;
    BufReader::new(output).read_line(&mut String::new())?;

    let pid = server.id().to_string();
    let questions: [(_, &[_]); 2] = [
        ("what grows, and who holds it?", &["heap", &pid, "--duration", "10s", "--scan"]),
        ("which line allocates it?", &["trace", "-p", &pid, "--duration", "10s"]),
    ];
    for (question, words) in questions {
        step(&format!("{question} As root: {} {}", memleak.display(), words.join(" ")));
        shell::run(as_root(memleak).args(words))?;
    }

    ensure!(server.try_wait()?.is_none(), "the server ended while it was traced");
    step("memleak has detached and the server still runs; stopping it");
    server.wait()?;
    Ok(())
}
