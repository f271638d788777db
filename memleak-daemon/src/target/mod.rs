//! The traced process: its identity, its mappings, its allocators and where to probe them.

mod allocator;
mod cfi;
mod class;
mod debug_file;
mod demangle;
mod elf;
mod frame_index;
mod image;
mod maps;
mod module;
mod packed;
mod plan;
mod process;
pub mod space;
mod stat;
mod survey;
mod truncation;

pub use allocator::Family;
pub use class::class_of;
pub use demangle::demangle;
pub use elf::Elf;
pub use image::{Image, Symbol};
pub use maps::{ARENA, Backing, Mapping, parse_maps, read_maps, read_smaps};
pub use module::Module;
pub use plan::{Plan, Probe};
pub use process::{Process, executable, owner_of};
pub use stat::{Stat, read_line, threads};
pub use survey::{Hazard, MAX_MODULES, Survey, survey, survey_after};

pub(crate) use debug_file::{find_under, open_regular};
