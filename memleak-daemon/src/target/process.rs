//! One program image of one process, held so that a reused PID can't be mistaken for it.

use std::{
    fs,
    ops::Range,
    os::fd::BorrowedFd,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, anyhow, bail, ensure};
use nix::{errno::Errno, sys::signal::kill, time::ClockId, unistd::Pid};

use super::{
    elf::Elf,
    handle::Handle,
    maps::{Mapping, read_maps},
    refusal::{Access, refusal},
    space::{AddressSpace, Gone, Live},
    stat::{Stat, runs, threads},
};
use crate::arch::BREAKPOINT;

pub struct Process {
    pid: u32,
    pub(super) handle: Handle,
    memory: Live,
}

fn folder(id: u32) -> PathBuf {
    format!("/proc/{id}").into()
}

fn status_field(task: &Path, name: &str) -> Option<String> {
    let status = fs::read(task.join("status")).ok()?;
    let value = |line: &str| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned());
    String::from_utf8_lossy(&status).lines().find_map(value)
}

/// The process that a thread belongs to.
pub fn owner_of(tid: u32) -> Option<u32> {
    status_field(&folder(tid), "Tgid")?.parse().ok()
}

/// Of the process whose procfs folder is `task`. Unknown for another user's, without privileges.
pub fn executable(task: &Path) -> Option<String> {
    let path = fs::read_link(task.join("exe")).ok()?;
    Some(path.to_string_lossy().trim_end_matches(" (deleted)").to_owned())
}

fn live_thread(pid: u32) -> Option<u32> {
    Some(pid).filter(|&id| runs(id)).or_else(|| threads(pid).find(|&id| runs(id)))
}

impl Process {
    pub fn open(pid: u32) -> Result<Self> {
        let missing = || {
            anyhow!("no such process: PID {pid}. Check it with `ps`; in a container, PIDs differ")
        };
        let own = fs::read_link("/proc/self").ok();
        if own != Some(std::process::id().to_string().into()) {
            bail!(
                "/proc belongs to another PID namespace; mount this one's (`unshare --mount-proc`)"
            );
        }
        // No signal is sent. It only asks whether there is a process that procfs does not show.
        let is_hidden =
            || pid as i32 > 0 && kill(Pid::from_raw(pid as i32), None) == Err(Errno::EPERM);
        let unseen = || if is_hidden() { refusal(pid, Access::Memory) } else { missing() };
        let stat = Stat::of_thread(pid).ok_or_else(unseen)?;
        if stat.kernel {
            bail!("PID {pid} is a kernel thread, which has no heap; for the kernel, use kmemleak");
        }
        match owner_of(pid).ok_or_else(missing)? {
            owner if owner == pid => {}
            owner => bail!("{pid} is a thread of process {owner}; use PID {owner}"),
        }
        let handle =
            Handle::open(pid, stat.started).map_err(|error| match error.raw_os_error() {
                Some(libc::ESRCH | libc::EINVAL | libc::ENOENT) => missing(),
                _ => anyhow!(error).context(format!("cannot open PID {pid}")),
            })?;
        let exited = || anyhow!("process {pid} has exited");
        let memory =
            Live::open(pid, None).map_err(|it| if it.is::<Gone>() { exited() } else { it })?;
        let process = Self { pid, handle, memory };
        if process.has_exited() { Err(exited()) } else { Ok(process) }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Readable once the process has exited, provided that `require_pidfds` passes.
    pub fn exit_fd(&self) -> BorrowedFd<'_> {
        self.handle.fd()
    }

    pub fn has_exited(&self) -> bool {
        self.handle.has_exited(|| self.image_is_gone())
    }

    /// Whether the address space is gone, by exit or exec.
    pub fn image_is_gone(&self) -> bool {
        self.memory.check().is_err()
    }

    /// The main thread or, if that has exited, another.
    pub fn live_thread(&self) -> Option<u32> {
        live_thread(self.pid).filter(|_| !self.has_exited())
    }

    /// Nanoseconds for which its threads have run, in all.
    pub fn processor_time(&self) -> Option<u64> {
        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(self.pid as i32)).ok()?;
        Some(Duration::from(clock.now().ok()?).as_nanos() as u64)
    }

    /// Up to two seconds before the process began, which allows for coarse clocks.
    pub fn started_at(&self) -> Option<SystemTime> {
        let ticks = Stat::of_thread(self.pid)?.started;
        let up = Duration::from(ClockId::CLOCK_BOOTTIME.now().ok()?);
        let began = Duration::from_secs(ticks / procfs::ticks_per_second());
        SystemTime::now().checked_sub(up.saturating_sub(began) + Duration::from_secs(1))
    }

    pub fn thread_runs(&self, tid: u32) -> bool {
        runs(tid)
    }

    /// The procfs folder that shows the process's memory.
    pub fn task(&self) -> PathBuf {
        folder(self.live_thread().unwrap_or(self.pid))
    }

    /// `None` once the image is gone: the PID may be another program's by then.
    pub fn maps(&self) -> Option<Vec<Mapping>> {
        let maps = read_maps(&self.task()).ok()?;
        (!maps.is_empty() && !self.has_exited() && !self.image_is_gone()).then_some(maps)
    }

    pub fn memory(&self) -> &Live {
        &self.memory
    }

    /// For code, whose pages need not be resident.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<()> {
        ensure!(self.memory.copy(address, buffer)? == buffer.len(), "it is not mapped");
        Ok(())
    }

    /// Whether it has the file's code from one instruction to the start of another. The kernel runs
    /// and restores a probed instruction from the file, which would undo a patch. With no debugger
    /// there, a breakpoint is another uprobe, and can be shared.
    pub fn runs_code_of(&self, elf: &Elf, bias: u64, code: Range<u64>, debugged: bool) -> bool {
        let length = (code.end - code.start) as usize + 2 * BREAKPOINT.len();
        let (mut running, stored) = (vec![0; length], elf.bytes_at(code.start));
        let same = |(running, stored): (&[u8], &[u8])| {
            running == stored || running == BREAKPOINT && !debugged
        };
        let pieces = stored.unwrap_or_default().chunks(BREAKPOINT.len());
        self.read(code.start.wrapping_add(bias), &mut running).is_ok()
            && running.chunks(BREAKPOINT.len()).zip(pieces).all(same)
    }

    pub fn status(&self, name: &str) -> Option<String> {
        status_field(&self.task(), name)
    }

    /// Whether anything but memleak traces it.
    pub fn is_debugged(&self) -> bool {
        let is_own = |id: &str| Path::new("/proc/self/task").join(id).exists();
        self.status("TracerPid").is_some_and(|id| id != "0" && !is_own(&id))
    }

    /// Whether a status field passes a test in any of the first thousand threads.
    pub fn any_thread_has(&self, name: &str, test: impl Fn(&str) -> bool) -> bool {
        threads(self.pid)
            .take(1000)
            .filter_map(|id| status_field(&folder(id), name))
            .any(|value| test(&value))
    }

    pub fn comm(&self) -> Option<String> {
        let name = fs::read(folder(self.pid).join("comm")).ok()?;
        Some(String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)).into_owned())
    }

    /// The id that the process knows itself by.
    pub fn inner_pid(&self) -> u32 {
        let ids = status_field(&folder(self.pid), "NSpid").unwrap_or_default();
        ids.split_whitespace().last().and_then(|id| id.parse().ok()).unwrap_or(self.pid)
    }

    pub fn children(&self) -> Vec<u32> {
        children_of(self.pid)
    }
}

pub fn children_of(pid: u32) -> Vec<u32> {
    let list = |tid| fs::read_to_string(folder(pid).join(format!("task/{tid}/children")));
    let lists: Vec<_> = threads(pid).flat_map(list).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).flat_map(str::parse).collect()
}
