//! A memory cgroup of the test's own, under either version.

use std::{fs, path::PathBuf, process::Command};

use crate::{Child, wait::poll};

/// Declare it before its processes, so that they are gone when it is removed.
pub struct Cgroup {
    pub folder: PathBuf,
}

impl Cgroup {
    pub fn new(name: &str, limit: u64) -> Self {
        let own = fs::read_to_string("/proc/self/cgroup").unwrap();
        let name = format!("memleak-test-{}-{name}", fastrand::u32(..));
        let limit = limit.to_string();
        let (parent, memory, swap) = match own.lines().find_map(|line| line.split_once(":memory:"))
        {
            Some((_, path)) => (
                format!("/sys/fs/cgroup/memory{path}"),
                "memory.limit_in_bytes",
                ("memory.memsw.limit_in_bytes", &*limit),
            ),
            // In v2, a cgroup that has processes cannot hand memory on to children.
            None => ("/sys/fs/cgroup".to_owned(), "memory.max", ("memory.swap.max", "0")),
        };
        let cgroup = Self { folder: PathBuf::from(parent).join(name) };
        fs::create_dir(&cgroup.folder).unwrap();
        fs::write(cgroup.folder.join(memory), &limit).unwrap();
        if cgroup.folder.join(swap.0).exists() {
            fs::write(cgroup.folder.join(swap.0), swap.1).unwrap();
        }
        cgroup
    }

    /// The same command, with all its memory and all its children in the cgroup.
    pub fn enclose(&self, command: &Command) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"echo $$ >"$0/cgroup.procs" && exec "$@""#]).arg(&self.folder);
        shell.arg(command.get_program()).args(command.get_args());
        shell
    }

    pub fn add(&self, process: &Child) {
        fs::write(self.folder.join("cgroup.procs"), process.pid().to_string()).unwrap();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Workers outlive their parent by a moment.
        poll(|| fs::remove_dir(&self.folder).ok());
    }
}
