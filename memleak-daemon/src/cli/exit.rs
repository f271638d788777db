//! The ways in which a command ends early.

use std::path::Path;

use procfs::process::{LimitValue, Process};

use crate::{
    ceiling,
    memory::read_limit,
    units::{self, printable},
};

/// From now on, ends the program with an error if these saved files don't fit in memory.
pub fn when_memory_runs_out(files: &[&Path]) {
    let room = read_limit(Path::new("/proc/self")).map(|limit| limit.free_bytes());
    let ulimits = Process::myself().and_then(|me| me.limits()).into_iter();
    let ulimits = ulimits.flat_map(|all| [all.max_address_space, all.max_data_size]);
    let bytes = ulimits.filter_map(|limit| match limit.soft_limit {
        LimitValue::Value(bytes) => Some(bytes),
        LimitValue::Unlimited => None,
    });
    let least = bytes.chain(room).min();
    let allowed =
        least.map(|bytes| format!(": memleak may use {} here", units::bytes(bytes as f64)));
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    let message = format!(
        "error: not enough memory for {}{}\n  Raise `ulimit -v` or the cgroup's limit, use a larger \
         machine, or save fewer sites with --top.\n",
        printable(&files.join(" and ")),
        allowed.unwrap_or_default()
    );
    ceiling::impose(room, message);
}

/// Ends the program as clap does on options that do not go together.
pub fn misuse(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

/// Only a bare I/O error counts: a broken socket comes with context, and is a real failure.
pub fn reader_left(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    outermost.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}
