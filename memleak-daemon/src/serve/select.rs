//! Which processes the settings select, and which may never be picked.

use super::settings::Settings;
use crate::{
    service::Selector,
    watch::{Identity, Seen},
};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub pids: Vec<u32>,
    /// One for each service.
    pub include: Vec<Selector>,
    pub exclude: Vec<Selector>,
}

impl Selection {
    /// A tree whose root is gone is left out.
    pub fn of(settings: &Settings) -> Self {
        let Settings { pids, names, cgroups, units, trees, exclude_names, exclude_cgroups, .. } =
            settings.clone();
        let either = |names: Vec<_>, cgroups: Vec<_>| {
            names.into_iter().map(Selector::Name).chain(cgroups.into_iter().map(Selector::Cgroup))
        };
        let trees = trees.into_iter().filter_map(Identity::of).map(Selector::Tree);
        let include =
            either(names, cgroups).chain(units.into_iter().map(Selector::Unit)).chain(trees);
        Self {
            pids,
            include: include.collect(),
            exclude: either(exclude_names, exclude_cgroups).collect(),
        }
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
            && !self.exclude.iter().any(|it| it.matches(seen))
    }

    pub fn matches(&self, seen: &Seen) -> bool {
        self.include.iter().any(|it| it.matches(seen)) && self.may_pick(seen)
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

    fn patterns(name: &str, cgroup: &str) -> Vec<Selector> {
        vec![Selector::Name(regex::Regex::new(name).unwrap()), Selector::Cgroup(cgroup.to_owned())]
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
    fn a_unit_is_a_whole_step_of_the_cgroup() {
        let include =
            vec![Selector::Unit(crate::serve::settings::value::unit("php8.2-fpm").unwrap())];
        let has = |cgroup| {
            Selection { include: include.clone(), ..Selection::default() }
                .matches(&process(70, "php", cgroup))
        };
        assert!(
            has("/system.slice/php8.2-fpm.service") && has("/system.slice/php8.2-fpm.service/pool")
        );
        assert!(!has("/system.slice/old-php8.2-fpm.service") && !has("/system.slice"));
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
