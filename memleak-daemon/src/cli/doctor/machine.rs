//! What this kernel and these privileges allow.

use super::finding::{Finding, Level};
use crate::probe::{self, Edition, Features, LinkKind};

/// Capabilities that tracing can do without: the bit, the name, and what needs it.
const OPTIONAL: [(u32, &str, &str); 4] = [
    (21, "CAP_SYS_ADMIN", "processes whose main thread has exited"),
    (19, "CAP_SYS_PTRACE", "other users' processes"),
    (2, "CAP_DAC_READ_SEARCH", "other users' files"),
    (40, "CAP_CHECKPOINT_RESTORE", "deleted or replaced files"),
];
const AS_ROOT: &str = "run memleak with sudo, or grant it those capabilities";

/// Also returns the kernel's features, if the programs could be loaded.
pub fn check() -> (Vec<Finding>, Option<Features>) {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let release = format!("Linux {}", release.trim());
    let missing = probe::missing_capabilities();
    if !missing.is_empty() {
        let lacking = format!("{} missing: no BPF program can be loaded", missing.join(" and "));
        let untried = format!("{release}, which cannot be tried without those privileges");
        let mut findings = vec![Finding::new(Level::Fail, "privileges", lacking).remedy(AS_ROOT)];
        findings.extend(optional_privileges());
        findings.push(Finding::new(Level::Warn, "kernel", untried));
        return (findings, None);
    }
    let held = || Finding::new(Level::Ok, "privileges", "all that memleak uses");
    let mut findings = vec![optional_privileges().unwrap_or_else(held)];
    let features = probe::features();
    match &features {
        Ok(features) => findings.extend(describe(&release, features)),
        Err(error) => findings.push(Finding::new(Level::Fail, "kernel", format!("{error:#}"))),
    }
    (findings, features.ok())
}

fn optional_privileges() -> Option<Finding> {
    let held = procfs::process::Process::myself().and_then(|me| me.status()).ok()?.capeff;
    // CAP_SYS_ADMIN stands in for the last.
    let held = held | (held >> 21 & 1) << 40;
    let lacking = OPTIONAL.iter().filter(|(bit, ..)| held & (1 << bit) == 0);
    let lacking: Vec<_> = lacking.map(|(_, name, usage)| format!("{name} ({usage})")).collect();
    let text = format!("some targets need {}", lacking.join(", "));
    (!lacking.is_empty()).then(|| Finding::new(Level::Warn, "privileges", text).remedy(AS_ROOT))
}

fn describe(release: &str, features: &Features) -> [Finding; 4] {
    let links = |level, text| Finding::new(level, "links", text);
    let seccomp = |level, text| Finding::new(level, "seccomp", text);
    let cost = format!(
        "{} ns a hit, or {} ns on an instruction that the kernel must single-step",
        features.emulated_hit, features.stepped_hit
    );
    [
        Finding::new(Level::Ok, "kernel", format!("{release}: the programs load, and probes fire")),
        match features.links {
            LinkKind::Session => links(Level::Ok, "uprobe sessions, the cheapest kind"),
            LinkKind::Multi => {
                links(Level::Warn, "multi links: unsampled calls pay for a return probe")
                    .remedy("none is needed; Linux 6.13 makes sampling cheaper")
            }
            LinkKind::Perf if features.edition == Edition::Basic => links(
                Level::Warn,
                "perf-event links with relays: windows are long and rare, and --cpu can't say which \
                 function spends time in the kernel",
            )
            .remedy("none is needed; Linux 5.17 with BTF tells that, and 6.6 makes windows short"),
            LinkKind::Perf => links(
                Level::Warn,
                "perf-event links: detaching is slow, so windows are long and rare",
            )
            .remedy("none is needed; Linux 6.6 makes windows short, and 6.13 sampling cheaper"),
        },
        Finding::new(Level::Ok, "probe cost", cost),
        if features.spares_seccomp {
            seccomp(Level::Ok, "processes under a filter survive return probes")
        } else {
            seccomp(
                Level::Warn,
                "return probes would kill a process under a filter, so those are refused",
            )
            .remedy(super::process::SECCOMP_REMEDY)
        },
    ]
}
