//! A process's machine code, as it runs.

use std::{fs::File, os::unix::fs::FileExt};

use procfs::process::{MMPermissions, MMapPath, Process};

/// The bytes of every file that the process has mapped as code.
pub fn code(pid: u32) -> Vec<u8> {
    let memory = File::open(format!("/proc/{pid}/mem")).expect("a running process");
    let mut code = Vec::new();
    for map in Process::new(pid as i32).and_then(|it| it.maps()).expect("a running process") {
        if map.perms.contains(MMPermissions::EXECUTE) && matches!(map.pathname, MMapPath::Path(_)) {
            let mut bytes = vec![0; (map.address.1 - map.address.0) as usize];
            memory.read_exact_at(&mut bytes, map.address.0).expect("readable code");
            code.append(&mut bytes);
        }
    }
    code
}
