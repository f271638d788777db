//! The text of `/proc/PID/cgroup`.

use crate::model::memory::LimitSource;

/// Each hierarchy's controllers, and the process's path in it.
pub fn hierarchies(cgroups: &str) -> impl Iterator<Item = (&str, &str)> {
    cgroups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'))
}

/// The path that governs the process's memory. Where both versions are mounted, the controller is
/// in v1 if v1 lists it.
pub fn of_memory(cgroups: &str) -> Option<(LimitSource, &str)> {
    let find = |wanted, source| {
        let lists = |(names, _): &(&str, &str)| names.split(',').any(|name| name == wanted);
        hierarchies(cgroups).find(lists).map(|(_, path)| (source, path))
    };
    find("memory", LimitSource::CgroupV1).or_else(|| find("", LimitSource::CgroupV2))
}
