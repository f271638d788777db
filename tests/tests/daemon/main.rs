//! `memleak daemon` and its clients.

mod auto;
mod cgroup;
mod commands;
mod evidence;
mod hostile;
mod lifecycle;
mod metrics;
mod privileges;
mod prometheus;
mod selectors;
mod support;
