//! One look at a process's memory, for `memleak map`.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, anyhow};

use super::{read_categories, read_limit, read_resident};
use crate::{
    model::{SCHEMA, memory::MemoryMap},
    target::{Access, refusal},
};

pub fn read_map(pid: u32) -> Result<MemoryMap> {
    let no_memory =
        || anyhow!("process {pid} has no memory of its own: it is a kernel thread, or has exited");
    let explain = |error: io::Error| match error.raw_os_error() {
        Some(libc::ENOENT | libc::ESRCH) => anyhow!("no such process: {pid}"),
        Some(libc::EACCES | libc::EPERM) => refusal(pid, Access::Map),
        _ => anyhow!(error).context(format!("cannot read the memory map of process {pid}")),
    };
    read(pid).map_err(explain)?.ok_or_else(no_memory)
}

fn read(pid: u32) -> io::Result<Option<MemoryMap>> {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let comm =
        String::from_utf8_lossy(&fs::read(process.join("comm"))?).trim_end_matches('\n').to_owned();
    // Once the main thread has exited, only the others' folders show the memory.
    let threads = fs::read_dir(process.join("task"))?.flatten();
    let mut folders = threads.map(|thread| Path::new("/proc").join(thread.file_name()));
    let Some((resident, task)) = folders.find_map(|task| Some((read_resident(&task).ok()??, task)))
    else {
        return Ok(None);
    };
    Ok(Some(MemoryMap {
        schema: SCHEMA,
        pid,
        comm,
        taken_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
        threads: resident.threads,
        categories: read_categories(&task)?,
        runtime: None,
        memory_limit: read_limit(&task),
    }))
}
