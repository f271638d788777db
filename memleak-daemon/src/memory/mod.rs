//! Where a process keeps its memory, read from procfs and its cgroup.
