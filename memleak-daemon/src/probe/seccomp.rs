//! Finds out whether return probes kill a process that runs under seccomp.
//!
//! Some kernels return from a probed function through a system call, and let filters punish it.
//! The fix was backported unevenly, so it is tried on a child of our own.

use std::io::{Read, Write, pipe};

use anyhow::Result;
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use memleak_common::Op;
use nix::{
    sys::wait::{WaitStatus, waitpid},
    unistd::{ForkResult, fork},
};

use super::{Kernel, calibrate};
use crate::arch::specimens::returning;

impl Kernel {
    /// Whether a process under seccomp survives a return probe.
    pub fn spares_seccomp(&self) -> bool {
        *self.seccomp_safe.get_or_init(|| child_survives(self).unwrap_or(false))
    }
}

fn child_survives(kernel: &Kernel) -> Result<bool> {
    let (mut gate, mut opener) = pipe()?;
    // SAFETY: the child only makes system calls.
    let child = match unsafe { fork() }? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            drop(opener);
            let _ = gate.read(&mut [0]);
            call_under_filter()
        }
    };
    let links = calibrate::probe_own(kernel, child.as_raw() as u32, &[(returning, Op::Alloc)]);
    let _ = opener.write(&[0]);
    let status = waitpid(child, None);
    calibrate::forget_own(kernel);
    links?.close_later();
    Ok(status? == WaitStatus::Exited(child, 0))
}

/// Calls the probed function where any system call but `exit_group` is fatal.
fn call_under_filter() -> ! {
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, libc::SYS_exit_group as u32),
        step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW),
        step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_KILL_PROCESS),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` and its filter outlive the call that reads them.
    unsafe {
        // So that it leaves no core file.
        libc::prctl(libc::PR_SET_DUMPABLE, 0, 0, 0, 0);
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        let refused =
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program);
        returning();
        libc::_exit(refused)
    }
}
