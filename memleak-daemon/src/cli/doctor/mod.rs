//! `memleak doctor`: checks what can be traced.

mod finding;
mod machine;
mod process;

use std::{io::Write, process::ExitCode};

use finding::{Finding, Level};

use super::args::pid::PidArgs;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sudo memleak doctor         Check the kernel and the privileges
  sudo memleak doctor 4242    Also check that process's allocator, symbols and hazards")]
pub struct Args {
    #[command(flatten)]
    pid: PidArgs<false>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (mut findings, features) = machine::check();
        let mut text = finding::render("This machine", &findings);
        if let Some(pid) = self.pid.get() {
            let (heading, found) = process::check(pid, features);
            text += &format!("\n{}", finding::render(&heading, &found));
            findings.extend(found);
        }
        let blocked = findings.iter().any(|finding| finding.level == Level::Fail);
        text += &format!("\n{}\n", conclusion(blocked, &findings));
        std::io::stdout().write_all(text.as_bytes())?;
        Ok(if blocked { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn conclusion(blocked: bool, findings: &[Finding]) -> &'static str {
    if blocked {
        "Tracing will not work until each `fail` is remedied."
    } else if findings.iter().any(|finding| finding.level == Level::Warn) {
        "Tracing will work, within the limits marked `warn`."
    } else {
        "Tracing will work."
    }
}
