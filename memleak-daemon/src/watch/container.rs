//! What a process's cgroup paths say about it.

use crate::memory::cgroup::hierarchies;

/// Whether the process is in `cgroup` or below it, in any hierarchy. `cgroup` may also be given as
/// its folder under /sys/fs/cgroup.
pub fn is_within(cgroups: &str, cgroup: &str) -> bool {
    let steps = |path| -> Vec<&str> { str::split(path, '/').filter(|s| !s.is_empty()).collect() };
    let mounted = cgroup.strip_prefix("/sys/fs/cgroup");
    let wanted = steps(mounted.unwrap_or(cgroup));
    hierarchies(cgroups).any(|(names, path)| {
        let path = steps(path);
        let folder = if names.is_empty() { "unified" } else { names.trim_start_matches("name=") };
        let in_folder = wanted.split_first().is_some_and(|(first, rest)| {
            (folder == *first || folder.split(',').any(|name| name == *first))
                && path.starts_with(rest)
        });
        path.starts_with(&wanted) || (mounted.is_some() && in_folder)
    })
}

/// The innermost container's id. Docker, containerd, CRI-O and Podman all use 64 hex digits.
pub fn container_id(path: &str) -> Option<String> {
    // The runtime's monitor has a cgroup named after the container, and is not in it.
    let steps = path.rsplit('/').filter(|step| !step.contains("conmon"));
    let mut words = steps.flat_map(|step| step.split(['-', '.', ':']));
    words.find(|word| word.len() == 64 && is_hex(word)).map(str::to_owned)
}

/// The pod's UID. The systemd driver writes its dashes as underscores, and a static pod has none.
pub fn pod_uid(path: &str) -> Option<String> {
    path.rmatch_indices("pod").find_map(|(at, word)| {
        let uid = path[at + word.len()..].split(['/', '.', ':']).next()?.replace('_', "-");
        let digits = uid.replace('-', "");
        (digits.len() == 32 && is_hex(&digits)).then_some(uid)
    })
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const UID: &str = "0f3c9a52-7d1e-4b6a-9c08-5e2d41b7a6f3";
    const V1: &str = "9:name=systemd:/system.slice/web.service\n4:cpu,memory:/jobs/a:b\n0::/\n";

    #[test]
    fn reads_ids_from_each_runtime() {
        let (id, escaped) = ("ab12".repeat(16), UID.replace('-', "_"));
        let slice = format!("kubepods-burstable-pod{escaped}.slice");
        for (path, pod) in [
            (format!("/docker/{id}"), None),
            (format!("/system.slice/docker-{id}.scope"), None),
            (format!("/machine.slice/libpod-{id}.scope/container"), None),
            (format!("/docker/{}/kubepods/pod{UID}/{id}", "0".repeat(64)), Some(UID)),
            (format!("/kubepods.slice/{slice}/cri-containerd-{id}.scope"), Some(UID)),
            (format!("/../../{slice}/crio-{id}.scope"), Some(UID)),
            (format!("/system.slice/containerd.service/{slice}:cri-containerd:{id}"), Some(UID)),
        ] {
            assert_eq!(container_id(&path).as_ref(), Some(&id), "{path}");
            assert_eq!(pod_uid(&path).as_deref(), pod, "{path}");
        }
        assert_eq!(container_id(&format!("/machine.slice/libpod-conmon-{id}.scope")), None);
        assert_eq!(pod_uid("/system.slice/podman.service"), None);
    }

    #[test]
    fn prefers_the_memory_hierarchy() {
        let memory_path = |text| crate::memory::cgroup::of_memory(text).map(|(_, path)| path);
        assert_eq!(memory_path(V1), Some("/jobs/a:b"));
        assert_eq!(memory_path("0::/user.slice\n"), Some("/user.slice"));
    }

    #[test]
    fn matches_whole_steps_however_the_cgroup_is_spelled() {
        for cgroup in [
            "/jobs",
            "jobs/",
            "/system.slice/web.service",
            "/sys/fs/cgroup/memory/jobs",
            "/sys/fs/cgroup/systemd/system.slice",
        ] {
            assert!(is_within(V1, cgroup), "{cgroup}");
        }
        for cgroup in ["/job", "/jobs/a", "/memory/jobs", "/sys/fs/cgroup/pids/jobs"] {
            assert!(!is_within(V1, cgroup), "{cgroup}");
        }
        assert!(is_within("0::/a/b\n", "/sys/fs/cgroup/a"));
    }

    proptest! {
        #[test]
        fn an_id_is_always_part_of_the_path(path in "(pod|[0-9a-f]{32}|[-_/.:é])*") {
            prop_assert!(container_id(&path).is_none_or(|id| path.contains(&id)));
            prop_assert!(pod_uid(&path).is_none_or(|uid| path.replace('_', "-").contains(&uid)));
        }
    }
}
