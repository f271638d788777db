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
        findings.extend(without_probes(features.is_some()));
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

/// What stands in the way of any reading, and what works even so if probes do not.
fn without_probes(has_probes: bool) -> impl Iterator<Item = Finding> {
    let yama = crate::target::yama_obstacle().map(|why| Finding::new(Level::Fail, "ptrace", why));
    let census = "`memleak heap`, its scan and the daemon need no probes, only the right to read \
                  the process. They name the types that leak and their holders, but no lines.";
    yama.into_iter().chain((!has_probes).then(|| Finding::new(Level::Ok, "census", census)))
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
