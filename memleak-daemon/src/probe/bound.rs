//! Loads a kernel program in ways that aya does not. aya creates the maps that it uses.

use std::{
    collections::HashSet,
    ffi::CString,
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
};

use anyhow::{Context, Result, anyhow};
use aya::Ebpf;
use aya_obj::{
    Function, Object,
    generated::{bpf_attr, bpf_cmd, bpf_insn, bpf_prog_type},
};

use super::shared::descriptor;

/// Runs a `bpf` command that yields a descriptor. `fill` may store only pointers that outlive it.
pub fn bpf(command: bpf_cmd, fill: impl FnOnce(&mut bpf_attr)) -> io::Result<OwnedFd> {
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

/// One of the object's programs for uprobes, bound to aya's maps.
pub struct Bound {
    name: String,
    license: CString,
    types: OwnedFd,
    pub function: Function,
}

impl Bound {
    pub fn new(bytes: &[u8], maps: &Ebpf, name: &str) -> Result<Self> {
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
        let function = object.functions[&program.function_key()].clone();
        Ok(Self { name: name.to_owned(), license: program.license.clone(), types, function })
    }

    /// Loads its own instructions, or as many others.
    pub fn load(&self, instructions: &[bpf_insn], attach_type: u32) -> Result<OwnedFd> {
        let Self { name, license, types, function } = self;
        let functions = function.func_info.func_info_bytes();
        let load = |log: &mut [u8]| {
            bpf(bpf_cmd::BPF_PROG_LOAD, |attributes| {
                // SAFETY: the union is all zeros, which is valid for this member.
                let load = unsafe { &mut attributes.__bindgen_anon_3 };
                load.prog_type = bpf_prog_type::BPF_PROG_TYPE_KPROBE as u32;
                load.expected_attach_type = attach_type;
                (load.insns, load.insn_cnt) =
                    (instructions.as_ptr() as u64, instructions.len() as u32);
                load.license = license.as_ptr() as u64;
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
        load(&mut []).or_else(|_| {
            let mut log = vec![0; 1 << 22];
            load(&mut log)
                .map_err(|error| anyhow!(error).context(last_lines(&String::from_utf8_lossy(&log))))
        })
    }
}

/// The end of a verifier's log, where it gives its reason.
fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.trim_end_matches('\0').lines().collect();
    lines[lines.len().saturating_sub(12)..].join("\n")
}
