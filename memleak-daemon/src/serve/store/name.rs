//! The names of saved reports, such as `20261225T083000.123Z-server-4242.oom.json`.

use std::{
    sync::LazyLock,
    time::{Duration, UNIX_EPOCH},
};

use regex::Regex;

use crate::model::{Ended, Process, Verdict};

pub fn of(process: &Process) -> String {
    let started = UNIX_EPOCH + Duration::try_from_secs_f64(process.started_at).unwrap_or_default();
    let time = humantime::format_rfc3339_millis(started).to_string().replace(['-', ':'], "");
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let comm: String = process.comm.chars().take(32).map(plain).collect();
    let tag = if process.fate().is_some_and(|fate| fate.how == Ended::Oom) {
        ".oom"
    } else if process.sites.iter().any(|site| site.verdict == Verdict::Leaking)
        || process.heap.as_ref().is_some_and(|heap| heap.verdict == Verdict::Leaking)
    {
        ".leaking"
    } else {
        ""
    };
    format!("{time}-{comm}-{}{tag}.json", process.pid)
}

/// Whether the daemon wrote this file, and so may delete it.
pub fn is_report(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"^[0-9]{8}T[0-9]{6}\.[0-9]{3}Z-[A-Za-z0-9_-]*-[0-9]+(\.oom|\.leaking)?\.json$";
        Regex::new(name).expect("the pattern is valid")
    });
    NAME.is_match(name)
}

/// Whether the report has a finding, and so is kept in preference to those without.
pub fn is_evidence(name: &str) -> bool {
    name.ends_with(".oom.json") || name.ends_with(".leaking.json")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn says_when_what_and_how_it_ended() {
        let mut process = Process { pid: 7, comm: "../a.b".into(), ..Process::default() };
        (process.started_at, process.ended) = (86_400.5, Some(Ended::Oom));
        assert_eq!(of(&process), "19700102T000000.500Z-___a_b-7.oom.json");
        assert!(is_evidence(&of(&process)) && !is_report("before.json"));
    }

    proptest! {
        #[test]
        fn any_process_name_gives_a_plain_report_name(comm in "(?s).*|.{0,5}\\.oom") {
            let name = of(&Process { comm, ..Process::default() });
            prop_assert!(is_report(&name) && !is_evidence(&name));
        }
    }
}
