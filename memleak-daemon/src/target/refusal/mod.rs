//! Why the kernel keeps memleak from reading a process, and the remedy. The kernel gives one code for
//! every cause, so [`rules`] works it out from what procfs shows to anyone.

mod rules;

use std::{fs, os::unix::fs::MetadataExt};

use anyhow::{Error, anyhow};
use procfs::{FromRead, process::Status};
pub use rules::Access;
use rules::{Case, Party};

use super::stat::{runs, threads};

/// The error for a process that has just refused this access.
pub fn refusal(pid: u32, access: Access) -> Error {
    // The files of a main thread that has exited are root's.
    let tid = threads(pid).find(|&tid| runs(tid)).unwrap_or(pid);
    let case = || {
        let (own, target) = (party("self")?, party(&tid.to_string())?);
        let owner = fs::metadata(format!("/proc/{tid}/mem")).ok()?.uid();
        Some(Case { own, target, owner, yama: yama(), access })
    };
    let why = case().map_or_else(|| rules::HIDDEN.to_owned(), |case| case.explain());
    anyhow!("no permission to read process {pid}: {why}")
}

/// What Yama has against this memleak reading even its user's own processes, and the remedy.
pub fn yama_obstacle() -> Option<String> {
    let own = party("self")?;
    let case = Case { own, target: own, owner: own.users[1], yama: yama(), access: Access::Memory };
    case.is_up_to_yama().then(|| case.explain())
}

fn yama() -> u8 {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    scope.trim().parse().unwrap_or(0)
}

fn party(name: &str) -> Option<Party> {
    // Its name need not be UTF-8.
    let status = fs::read(format!("/proc/{name}/status")).ok()?;
    let it = Status::from_read(String::from_utf8_lossy(&status).as_bytes()).ok()?;
    Some(Party {
        users: [it.ruid, it.euid, it.suid],
        groups: [it.rgid, it.egid, it.sgid],
        capabilities: if name == "self" { it.capeff } else { it.capprm },
    })
}
