//! What can be learnt of a process's threads, stopped or not.

use std::fs;

use crate::{
    arch::{self, Doing, Stopped},
    spans,
    target::{Dump, Image, Stat, threads},
};

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub tid: u32,
    pub name: String,
    /// Unknown while the thread runs.
    pub stack_pointer: Option<u64>,
    /// Where its control block and its static thread-local storage meet.
    pub thread_pointer: Option<u64>,
    /// An address inside glibc's control block, which the kernel tells without stopping the thread.
    pub robust_list: Option<u64>,
    pub registers: Vec<u64>,
    pub system_call: Option<Doing>,
}

impl Thread {
    /// A thread in its ptrace exit stop. `None` if it ended itself while the process went on.
    /// Only the thread that traces it can call this.
    pub fn at_exit(tid: u32) -> Option<Self> {
        let stopped = arch::stopped(tid).filter(Stopped::exits_with_all)?;
        Some(Self::new(tid, name(tid), stopped))
    }

    /// `None` unless the calling thread holds it in a ptrace stop.
    pub(super) fn stopped(tid: u32) -> Option<Self> {
        arch::stopped(tid).map(|stopped| Self::new(tid, name(tid), stopped))
    }

    /// A core file keeps no thread's own name.
    pub(in crate::scan) fn dumped(dump: &Dump, modules: &[Image]) -> Vec<Self> {
        let code = |address| {
            let image = spans::find(modules, address, |image| &image.span)?;
            Some(u32::from_le_bytes(*image.file_bytes(address)?.first_chunk()?))
        };
        let threads =
            dump.threads().iter().map(|(tid, stopped)| (*tid, stopped.clone().checked(code)));
        threads.map(|(tid, stopped)| Self::new(tid, dump.comm().to_owned(), stopped)).collect()
    }

    fn new(tid: u32, name: String, stopped: Stopped) -> Self {
        let system_call = stopped.doing();
        let Stopped { preserved: mut registers, scratch, stack_pointer, thread_pointer, .. } =
            stopped;
        // A call that never returns leaves only stale values in the scratch registers.
        if system_call != Some(Doing::EndingProcess) {
            registers.extend(scratch);
        }
        let thread_pointer = Some(thread_pointer).filter(|&base| base != 0);
        let stack_pointer = Some(stack_pointer);
        Self { tid, name, stack_pointer, thread_pointer, registers, system_call, robust_list: None }
    }

    /// The threads of a process that is left to run.
    pub(in crate::scan) fn observe(pid: u32) -> Vec<Self> {
        let observe = |tid| {
            let mut thread =
                Self { tid, name: name(tid), robust_list: robust_list(tid), ..Self::default() };
            // A blocked thread shows the call, its arguments, the stack pointer and the next address.
            let call = fs::read_to_string(format!("/proc/{tid}/syscall")).unwrap_or_default();
            let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
            thread.registers = call.split_whitespace().filter_map(hex).collect();
            thread.registers.pop();
            thread.stack_pointer = thread.registers.pop().filter(|&pointer| pointer != 0);
            thread
        };
        threads(pid).filter(|&tid| lives(tid)).map(observe).collect()
    }

    /// Whether it could be halfway through moving a block, with the contents in no recorded one.
    pub(in crate::scan) fn may_be_allocating(&self) -> bool {
        self.system_call.is_none_or(|doing| doing == Doing::Mapping)
    }
}

/// Whether the thread exists, and is no zombie.
pub fn lives(tid: u32) -> bool {
    Stat::of_thread(tid).is_some_and(|stat| !stat.exited)
}

fn name(tid: u32) -> String {
    let comm = fs::read(format!("/proc/{tid}/comm")).unwrap_or_default();
    String::from_utf8_lossy(&comm).trim_end().to_owned()
}

fn robust_list(tid: u32) -> Option<u64> {
    let (mut head, mut length) = (0u64, 0usize);
    // SAFETY: the kernel writes one word to each of the two variables.
    unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut length) };
    (head != 0).then_some(head)
}
