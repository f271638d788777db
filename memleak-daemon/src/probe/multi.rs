//! Uprobe multi and session links, which aya lacks.
//!
//! One such link holds many probes and takes them all out at once, which short windows need.

use std::{
    ffi::CString,
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use anyhow::Result;
use aya::Ebpf;
use aya_obj::generated::bpf_cmd;

use super::bound::{Bound, bpf};

pub const ATTACH_MULTI: u32 = 48;
pub const ATTACH_SESSION: u32 = 57;
const RETURN_PROBE: u32 = 1;

pub struct Program {
    fd: OwnedFd,
    attach_type: u32,
}

impl Program {
    pub fn load(bytes: &[u8], maps: &Ebpf, name: &str, attach_type: u32) -> Result<Self> {
        let bound = Bound::new(bytes, maps, name)?;
        Ok(Self { fd: bound.load(&bound.function.instructions, attach_type)?, attach_type })
    }

    /// Probes `points` (file offsets and cookies) of a file in one process.
    pub fn link(
        &self,
        file: &Path,
        pid: u32,
        points: &[(u64, u64)],
        at_return: bool,
    ) -> io::Result<OwnedFd> {
        // Zero would probe every process that maps the file.
        assert_ne!(pid, 0);
        let path = CString::new(file.as_os_str().as_bytes())?;
        let (offsets, cookies): (Vec<u64>, Vec<u64>) = points.iter().copied().unzip();
        bpf(bpf_cmd::BPF_LINK_CREATE, |attributes| {
            attributes.link_create.__bindgen_anon_1.prog_fd = self.fd.as_raw_fd() as u32;
            attributes.link_create.attach_type = self.attach_type;
            // SAFETY: this part of the union is all zeros, which is valid for this member.
            let link = unsafe { &mut attributes.link_create.__bindgen_anon_3.uprobe_multi };
            (link.path, link.pid, link.cnt) = (path.as_ptr() as u64, pid, points.len() as u32);
            (link.offsets, link.cookies) = (offsets.as_ptr() as u64, cookies.as_ptr() as u64);
            link.flags = if at_return { RETURN_PROBE } else { 0 };
        })
    }

    /// A kernel that knows this kind of link gets as far as refusing a folder for a file.
    pub fn is_supported(&self) -> bool {
        self.refusal(std::process::id()) == Some(libc::EBADF)
    }

    /// Early multi links ran for the main thread alone. The fix also made a negative PID invalid.
    pub fn sees_all_threads(&self) -> bool {
        self.refusal(u32::MAX) == Some(libc::EINVAL)
    }

    fn refusal(&self, pid: u32) -> Option<i32> {
        self.link(Path::new("/"), pid, &[(0, 0)], false).err()?.raw_os_error()
    }
}
