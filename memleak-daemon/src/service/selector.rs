//! The ways to say which processes a service has.

use std::fmt;

use regex::Regex;

use crate::{
    memory::cgroup::hierarchies,
    watch::{Identity, Seen, container},
};

#[derive(Clone, Debug)]
pub enum Selector {
    /// Sought in the process's name and in its executable's, since the first is cut at 15 bytes.
    Name(Regex),
    Cgroup(String),
    /// systemd's, with its suffix.
    Unit(String),
    /// A process and its descendants.
    Tree(Identity),
    /// A process and those of its children that run the same program.
    Workers(Identity, String),
}

impl Selector {
    /// Descendants match only by way of their parents, which this does not know.
    pub fn matches(&self, seen: &Seen) -> bool {
        let executable = seen.listed.executable.as_deref();
        match self {
            Self::Name(name) => {
                let file = executable.and_then(|path| path.rsplit('/').next());
                name.is_match(&seen.listed.comm) || file.is_some_and(|file| name.is_match(file))
            }
            Self::Cgroup(cgroup) => container::is_within(&seen.cgroups, cgroup),
            Self::Unit(unit) => {
                hierarchies(&seen.cgroups).any(|(_, path)| path.split('/').any(|step| step == unit))
            }
            Self::Tree(root) => seen.identity == *root,
            Self::Workers(parent, program) => {
                let is_child = seen.parent == parent.pid && seen.identity.started >= parent.started;
                (seen.identity == *parent || is_child) && executable == Some(program)
            }
        }
    }

    /// The service's name, if that is not its first process's.
    pub fn name(&self) -> Option<&str> {
        let (Self::Cgroup(path) | Self::Unit(path)) = self else { return None };
        let last = path.rsplit('/').find(|step| !step.is_empty()).unwrap_or(path);
        Some(last.strip_suffix(".service").unwrap_or(last))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "--name {name}"),
            Self::Cgroup(path) => write!(f, "--cgroup {path}"),
            Self::Unit(unit) => write!(f, "--unit {unit}"),
            Self::Tree(root) => write!(f, "--tree {}", root.pid),
            Self::Workers(..) => f.write_str("--auto"),
        }
    }
}
