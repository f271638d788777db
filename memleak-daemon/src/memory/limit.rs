//! Finds the memory limit that a process will meet first.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use procfs::{FromBufRead, process::MountInfos};

use super::{cgroup, status::field};
use crate::model::memory::{Limit, LimitSource};

/// Of the process's cgroup, that cgroup's ancestors and the machine, the one with the least room.
/// `task` is the process's procfs folder.
pub fn read_limit(task: &Path) -> Option<Limit> {
    let machine = machine();
    let ram = machine.as_ref().map_or(u64::MAX, |machine| machine.limit_bytes);
    let views = [(Path::new("/proc/self"), PathBuf::from("/")), (task, task.join("root"))];
    // A cgroup that our own mounts do not reach may be mounted where the process lives.
    let limits = views.iter().find_map(|(viewer, root)| {
        cgroup_limits(&text(&task.join("cgroup"))?, &text(&viewer.join("mountinfo"))?, root)
    });
    let binding = limits.into_iter().flatten().filter(|limit| limit.limit_bytes < ram);
    binding.chain(machine).min_by_key(Limit::free_bytes)
}

/// What memleak may take for a while, without pushing a target or itself out of memory.
pub fn spare_bytes() -> u64 {
    read_limit(Path::new("/proc/self")).map_or(u64::MAX, |limit| limit.free_bytes() / 4 * 3)
}

fn machine() -> Option<Limit> {
    let meminfo = text(Path::new("/proc/meminfo"))?;
    let (total, free) = (field(&meminfo, "MemTotal:")?, field(&meminfo, "MemAvailable:")?);
    let (limit_bytes, used_bytes) = (total * 1024, total.saturating_sub(free) * 1024);
    Some(Limit { source: LimitSource::Machine, cgroup: None, limit_bytes, used_bytes })
}

/// The limits from the process's cgroup upwards. `None` if no mount under `root` shows the cgroup.
fn cgroup_limits(cgroups: &str, mountinfo: &str, root: &Path) -> Option<Vec<Limit>> {
    let (source, cgroup) = cgroup::of_memory(cgroups)?;
    let cgroup = Path::new(cgroup);
    let lines = mountinfo.lines().filter(|line| line.contains(" - cgroup"));
    let mounts = lines.filter_map(|line| MountInfos::from_buf_read(line.as_bytes()).ok()).flatten();
    let views = mounts.filter_map(|mount| {
        let serves = match source {
            LimitSource::CgroupV1 => mount.super_options.contains_key("memory"),
            _ => mount.fs_type == "cgroup2",
        };
        let below = cgroup.strip_prefix(&mount.root).ok().filter(|_| serves)?;
        let top = root.join(mount.mount_point.strip_prefix("/").ok()?);
        let inside = below.components().all(|part| matches!(part, Component::Normal(_)));
        (inside && top.join(below).is_dir()).then_some((top, below))
    });
    // The mount nearest the root shows the most ancestors.
    let (top, below) = views.max_by_key(|(_, below)| below.components().count())?;
    let levels = below.ancestors().zip(cgroup.ancestors());
    Some(levels.filter_map(|(below, name)| level(source, &top.join(below), name)).collect())
}

fn level(source: LimitSource, folder: &Path, name: &Path) -> Option<Limit> {
    let number = |file| text(&folder.join(file))?.trim().parse::<u64>().ok();
    let (limit, usage, cache) = match source {
        LimitSource::CgroupV1 => (
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            ["total_active_file", "total_inactive_file"],
        ),
        _ => ("memory.max", "memory.current", ["active_file", "inactive_file"]),
    };
    let own = number(limit)?;
    let stat = text(&folder.join("memory.stat")).unwrap_or_default();
    // In v1 this also tells of ancestors that the mount hides.
    let limit_bytes = field(&stat, "hierarchical_memory_limit").map_or(own, |above| above.min(own));
    let cached = cache.iter().filter_map(|name| field(&stat, name));
    let used_bytes = cached.fold(number(usage)?, u64::saturating_sub);
    Some(Limit { source, cgroup: Some(name.display().to_string()), limit_bytes, used_bytes })
}

/// A container chooses what lies under its root, so this reads only so much, and only plain files.
fn text(path: &Path) -> Option<String> {
    use std::{io::Read, os::unix::fs::OpenOptionsExt};
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    let file = fs::File::options().read(true).custom_flags(flags).open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(4 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(
        cgroups: &str,
        mountinfo: &str,
        files: &[(&str, &str)],
    ) -> Option<Vec<(String, u64, u64)>> {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let figures = |limit: Limit| (limit.cgroup.unwrap(), limit.limit_bytes, limit.used_bytes);
        Some(cgroup_limits(cgroups, mountinfo, root.path())?.into_iter().map(figures).collect())
    }

    const V2: &str = "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw\n";

    #[test]
    fn v2_finds_an_ancestors_limit_and_discounts_the_file_cache() {
        let files = [
            ("cg/pod/app/memory.max", "max\n"),
            ("cg/pod/memory.max", "1000\n"),
            ("cg/pod/memory.current", "900\n"),
            ("cg/pod/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n"),
        ];
        assert_eq!(limits("0::/pod/app\n", V2, &files), Some(vec![("/pod".into(), 1000, 600)]));
    }

    #[test]
    fn v1_wins_where_both_are_mounted_and_may_be_mounted_from_below_its_root() {
        let mounts = format!("{V2}31 20 0:27 /docker/a /v1 rw - cgroup cgroup rw,memory\n");
        let files = [
            ("v1/memory.limit_in_bytes", "9223372036854771712\n"),
            ("v1/memory.usage_in_bytes", "70\n"),
            ("v1/memory.stat", "hierarchical_memory_limit 500\ntotal_inactive_file 20\n"),
        ];
        let found = limits("4:memory:/docker/a\n0::/\n", &mounts, &files);
        assert_eq!(found, Some(vec![("/docker/a".into(), 500, 50)]));
    }

    #[test]
    fn a_cgroup_outside_our_namespace_is_found_only_through_its_own_mount() {
        let files = [("cg/memory.max", "10\n"), ("cg/memory.current", "5\n"), ("other/x", "")];
        assert_eq!(limits("0::/../other\n", V2, &files), None);
        let theirs = "30 20 0:26 /../other /cg rw - cgroup2 cgroup2 rw\n";
        assert_eq!(
            limits("0::/../other\n", theirs, &files),
            Some(vec![("/../other".into(), 10, 5)])
        );
    }
}
