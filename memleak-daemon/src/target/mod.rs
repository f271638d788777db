//! The traced process: its identity, its mappings, its allocators and where to probe them.

mod allocator;
mod cfi;
mod debug_file;
mod elf;
mod maps;
mod module;
mod packed;
mod plan;
mod process;
mod stat;
mod survey;
mod truncation;

pub use allocator::Family;
pub use elf::Elf;
pub use maps::{Mapping, read_maps};
pub use module::Module;
pub use plan::{Plan, Probe};
pub use process::{Process, executable, owner_of, threads};
pub use stat::{Stat, read_line};
pub use survey::{Hazard, MAX_MODULES, Survey, survey, survey_after};

pub(crate) use debug_file::{find_under, open_regular};
