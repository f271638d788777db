//! The tracer, end to end: real probes in real processes, against what those are known to do.

mod accounting;
mod allocators;
mod cpu;
mod cycles;
mod debug_files;
mod detach;
mod discovery;
mod doctor;
mod errors;
mod forks;
mod harm;
mod hung;
mod lifecycle;
mod mappings;
mod namespaces;
mod output;
mod reach;
mod runtimes;
mod sampling;
mod stacks;
mod stops;
mod support;
mod symbols;
mod truth;
mod valgrind;
mod wrappers;
