//! What works where probes cannot be loaded. `trace` only names it: a script that asked for lines, or
//! a gate, must not get less without knowing.

use std::time::Duration;

use anyhow::{Error, anyhow};

use crate::{
    model::{Report, Verdict},
    probe,
};

const USUAL: Duration = Duration::from_secs(45);

/// Adds a `memleak heap` command for each of the `targets`, which are as a shell would take them.
/// There are none for a command that was to be run.
pub fn census(
    error: Error,
    targets: &[impl ToString],
    duration: Option<Duration>,
    scan: bool,
) -> Error {
    let duration = duration.filter(|it| !it.is_zero()).unwrap_or(USUAL);
    let duration = humantime::format_duration(duration).to_string().replace(' ', "");
    let scan = if scan { " --scan" } else { "" };
    let command = |target: String| format!("\n  memleak heap {target} --duration {duration}{scan}");
    let commands = match targets {
        [] => format!(" Start the command yourself, and run:{}", command("PID".into())),
        _ => targets.iter().map(ToString::to_string).map(command).collect(),
    };
    anyhow!(
        "{error:#}\nA census needs no probes. It names the types that leak, but not their lines.{commands}"
    )
}

/// A census that finds growth sends its reader on to `memleak trace`, which this user cannot run.
pub fn warn_of_privileges(report: &mut Report) {
    let missing = probe::missing_capabilities().join(" and ");
    let grave = report.processes.iter_mut().filter(|it| it.trend.verdict <= Verdict::Suspect);
    for process in grave.filter(|it| !missing.is_empty() && it.core_file.is_none()) {
        process.warnings.push(format!(
            "allocating lines take probes, so run `memleak trace` as root, or with {missing}"
        ));
    }
}
