//! The tracer, end to end: real probes in real processes, against what those are known to do.

mod accounting;
mod allocators;
mod cycles;
mod detach;
mod doctor;
mod errors;
mod forks;
mod harm;
mod lifecycle;
mod mappings;
mod namespaces;
mod output;
mod runtimes;
mod sampling;
mod stacks;
mod support;
mod symbols;
mod truth;
mod valgrind;
