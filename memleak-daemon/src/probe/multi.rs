//! Uprobe multi and session links, which aya lacks.
//!
//! One such link holds many probes and takes them all out at once, which short windows need.
//! aya creates the maps; the programs are relocated against them and loaded here.

use std::{
    collections::HashSet,
    ffi::CString,
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use aya::Ebpf;
use aya_obj::{
    Object,
    generated::{bpf_attr, bpf_cmd, bpf_prog_type},
};

use super::shared::descriptor;

pub const ATTACH_MULTI: u32 = 48;
pub const ATTACH_SESSION: u32 = 57;
const RETURN_PROBE: u32 = 1;

pub struct Program {
    fd: OwnedFd,
    attach_type: u32,
}

/// Runs a `bpf` command that yields a descriptor. `fill` may store only pointers that outlive it.
fn bpf(command: bpf_cmd, fill: impl FnOnce(&mut bpf_attr)) -> io::Result<OwnedFd> {
    // SAFETY: zeros are a valid `bpf_attr`, and the kernel checks what `fill` stores.
    unsafe {
        let mut attributes: bpf_attr = std::mem::zeroed();
        fill(&mut attributes);
        match libc::syscall(
            libc::SYS_bpf,
            command as u32,
            &raw mut attributes,
            size_of::<bpf_attr>(),
        ) {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd as i32)),
        }
    }
}

impl Program {
    pub fn load(bytes: &[u8], maps: &Ebpf, name: &str, attach_type: u32) -> Result<Self> {
        let mut object = Object::parse(bytes)?;
        let features = aya::features().btf().context("the kernel has no BTF support")?;
        let types =
            object.fixup_and_sanitize_btf(features)?.context("the object has no BTF")?.to_bytes();
        let types = bpf(bpf_cmd::BPF_BTF_LOAD, |attributes| {
            attributes.__bindgen_anon_7.btf = types.as_ptr() as u64;
            attributes.__bindgen_anon_7.btf_size = types.len() as u32;
        })?;
        let text: HashSet<usize> = object.functions.keys().map(|&(section, _)| section).collect();
        let definitions = std::mem::take(&mut object.maps);
        let bound = definitions
            .iter()
            .map(|(name, map)| Ok((name.as_str(), descriptor(maps, name)?.as_raw_fd(), map)));
        object.relocate_maps(bound.collect::<Result<Vec<_>>>()?.into_iter(), &text)?;
        object.relocate_calls(&text)?;

        let program = object.programs.get(name).with_context(|| format!("no program {name}"))?;
        let function = &object.functions[&program.function_key()];
        let functions = function.func_info.func_info_bytes();
        let load = |log: &mut [u8]| {
            bpf(bpf_cmd::BPF_PROG_LOAD, |attributes| {
                // SAFETY: the union is all zeros, which is valid for this member.
                let load = unsafe { &mut attributes.__bindgen_anon_3 };
                load.prog_type = bpf_prog_type::BPF_PROG_TYPE_KPROBE as u32;
                load.expected_attach_type = attach_type;
                (load.insns, load.insn_cnt) =
                    (function.instructions.as_ptr() as u64, function.instructions.len() as u32);
                load.license = program.license.as_ptr() as u64;
                load.prog_btf_fd = types.as_raw_fd() as u32;
                (load.func_info, load.func_info_cnt) =
                    (functions.as_ptr() as u64, function.func_info.len() as u32);
                load.func_info_rec_size = function.func_info_rec_size as u32;
                load.prog_name
                    .iter_mut()
                    .take(15)
                    .zip(name.bytes())
                    .for_each(|(to, from)| *to = from as _);
                if !log.is_empty() {
                    (load.log_buf, load.log_size, load.log_level) =
                        (log.as_mut_ptr() as u64, log.len() as u32, 1);
                }
            })
        };
        let fd = load(&mut []).or_else(|_| {
            let mut log = vec![0; 1 << 22];
            load(&mut log)
                .map_err(|error| anyhow!(error).context(last_lines(&String::from_utf8_lossy(&log))))
        })?;
        Ok(Self { fd, attach_type })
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

/// The end of a verifier's log, where it gives its reason.
fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.trim_end_matches('\0').lines().collect();
    lines[lines.len().saturating_sub(12)..].join("\n")
}
