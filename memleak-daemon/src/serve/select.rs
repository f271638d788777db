//! Which processes `--pid`, `--name` and `--cgroup` select, and which may never be picked.

use regex::Regex;

use super::{
    settings::Settings,
    watch::{Seen, container},
};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub pids: Vec<u32>,
    pub include: Patterns,
    pub exclude: Patterns,
}

#[derive(Clone, Debug, Default)]
pub struct Patterns {
    /// Sought in the process's name and in its executable's, since the first is cut at 15 bytes.
    pub names: Vec<Regex>,
    pub cgroups: Vec<String>,
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.cgroups.is_empty()
    }

    fn matches(&self, seen: &Seen) -> bool {
        let file = seen.listed.executable.as_deref().and_then(|path| path.rsplit('/').next());
        let named = |name: &Regex| {
            name.is_match(&seen.listed.comm) || file.is_some_and(|file| name.is_match(file))
        };
        self.names.iter().any(named)
            || self.cgroups.iter().any(|cgroup| container::is_within(&seen.cgroups, cgroup))
    }
}

impl Selection {
    pub fn of(settings: &Settings) -> Self {
        let Settings { pids, names, cgroups, exclude_names, exclude_cgroups, .. } =
            settings.clone();
        let exclude = Patterns { names: exclude_names, cgroups: exclude_cgroups };
        Self { pids, include: Patterns { names, cgroups }, exclude }
    }

    pub fn is_empty(&self) -> bool {
        self.pids.is_empty() && self.include.is_empty()
    }

    /// Whether the daemon may choose a process that nobody named by its PID.
    pub fn may_pick(&self, seen: &Seen) -> bool {
        let pid = seen.identity.pid;
        pid != 1
            && pid != std::process::id()
            && seen.listed.comm != "memleak"
            && !self.exclude.matches(seen)
    }

    pub fn matches(&self, seen: &Seen) -> bool {
        self.include.matches(seen) && self.may_pick(seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: u32, comm: &str, cgroup: &str) -> Seen {
        let mut seen = Seen { cgroups: format!("0::{cgroup}\n").into(), ..Seen::default() };
        seen.identity.pid = pid;
        seen.listed.comm = comm.chars().take(15).collect();
        seen.listed.executable = Some(format!("/opt/web/{comm}"));
        seen
    }

    fn patterns(name: &str, cgroup: &str) -> Patterns {
        Patterns { names: vec![Regex::new(name).unwrap()], cgroups: vec![cgroup.to_owned()] }
    }

    #[test]
    fn selects_by_either_name_or_by_cgroup() {
        let include = patterns("^a-very-long-server-name$|web", "/jobs");
        let selection = Selection { include, ..Selection::default() };
        assert!(selection.matches(&process(70, "a-very-long-server-name", "/")));
        assert!(selection.matches(&process(70, "worker", "/jobs/1")));
        assert!(!selection.matches(&process(70, "worker", "/")), "the folder is not the name");
    }

    #[test]
    fn never_picks_init_itself_or_the_excluded() {
        let (include, exclude) = (patterns(".", "/"), patterns("^db$", "/safe"));
        let selection = Selection { pids: Vec::new(), include, exclude };
        assert!(selection.matches(&process(70, "web", "/")));
        for seen in [
            process(1, "init", "/"),
            process(std::process::id(), "renamed", "/"),
            process(70, "memleak", "/"),
            process(70, "db", "/"),
            process(70, "web", "/safe/web"),
        ] {
            assert!(!selection.matches(&seen) && !selection.may_pick(&seen));
        }
    }
}
