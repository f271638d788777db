//! Probes on a kernel that can't give a program a cookie.
//!
//! Each gets a copy of a tiny program with its cookie written into it, which jumps to the real one.

use std::{
    ffi::CString,
    fs, io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use anyhow::{Context, Result};
use aya::{Ebpf, maps::ProgramArray, programs::UProbe};
use aya_obj::generated::{PERF_EVENT_IOC_SET_BPF, PERF_FLAG_FD_CLOEXEC, bpf_insn, perf_event_attr};
use memleak_common::RELAYED_COOKIE;
use nix::errno::Errno;

use super::bound::Bound;

const UPROBES: &str = "/sys/bus/event_source/devices/uprobe/type";

pub struct Relays {
    /// For entries, and for returns.
    relays: [Bound; 2],
    event_type: u32,
}

impl Relays {
    pub fn new(object: &[u8], bpf: &mut Ebpf) -> Result<Self> {
        for (place, name) in (0..).zip(["call_entry", "call_return"]) {
            let program: &mut UProbe = bpf.program_mut(name).context(name)?.try_into()?;
            program.load()?;
            let program = program.fd()?.try_clone()?;
            let programs = bpf.map_mut("PROGRAMS").context("no map PROGRAMS")?;
            ProgramArray::try_from(programs)?.set(place, &program, 0)?;
        }
        let relay = |name| Bound::new(object, bpf, name);
        let event_type = fs::read_to_string(UPROBES).context(UPROBES)?.trim().parse()?;
        Ok(Self { relays: [relay("relay_entry")?, relay("relay_return")?], event_type })
    }

    /// Probes a file at an offset, in the process of `thread`.
    pub fn link(
        &self,
        file: &Path,
        thread: u32,
        (offset, cookie): (u64, u64),
        at_return: bool,
    ) -> Result<OwnedFd> {
        let relay = &self.relays[usize::from(at_return)];
        let code = with_cookie(&relay.function.instructions, cookie).context("no cookie to set")?;
        let program = relay.load(&code, 0)?;
        let path = CString::new(file.as_os_str().as_bytes())?;
        // SAFETY: zeros are valid attributes, and the path outlives the call that reads it.
        unsafe {
            let mut event: perf_event_attr = std::mem::zeroed();
            (event.type_, event.config) = (self.event_type, at_return.into());
            event.size = size_of_val(&event) as u32;
            event.__bindgen_anon_3.uprobe_path = path.as_ptr() as u64;
            event.__bindgen_anon_4.probe_offset = offset;
            let flags = libc::c_ulong::from(PERF_FLAG_FD_CLOEXEC);
            let opened =
                libc::syscall(libc::SYS_perf_event_open, &raw const event, thread, -1, -1, flags);
            let opened = Errno::result(opened).map_err(io::Error::from);
            let event = OwnedFd::from_raw_fd(opened.context("`perf_event_open` failed")? as i32);
            let request = PERF_EVENT_IOC_SET_BPF as libc::Ioctl;
            Errno::result(libc::ioctl(event.as_raw_fd(), request, program.as_raw_fd()))?;
            Ok(event)
        }
    }
}

/// A constant of 64 bits takes two instructions, each with a half.
fn with_cookie(relay: &[bpf_insn], cookie: u64) -> Option<Vec<bpf_insn>> {
    let halves = |word: u64| [word as i32, (word >> 32) as i32];
    let at = relay.array_windows().position(|[a, b]| [a.imm, b.imm] == halves(RELAYED_COOKIE))?;
    let mut code = relay.to_vec();
    [code[at].imm, code[at + 1].imm] = halves(cookie);
    Some(code)
}
