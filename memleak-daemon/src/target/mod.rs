//! The traced process: its identity, its mappings, its allocators and where to probe them.

mod allocator;
mod callers;
mod calls;
mod cfi;
mod class;
mod copied;
mod debug_file;
mod demangle;
mod discovery;
mod dump;
mod elf;
mod frame_index;
mod image;
mod maps;
mod module;
mod overlay;
mod packed;
mod plan;
mod process;
mod reach;
mod sources;
pub mod space;
mod stat;
mod survey;
mod truncation;
mod unseen;

pub use allocator::Family;
pub use callers::{Caller, Callers};
pub use calls::Calls;
pub use class::class_of;
pub use copied::copied_code;
pub use demangle::demangle;
pub use dump::Dump;
pub use elf::Elf;
pub use image::{Image, Symbol};
pub use maps::{ARENA, Backing, Mapping, parse_maps, read_maps, read_smaps};
pub use module::Module;
pub use packed::Section;
pub use plan::{Plan, Probe};
pub use process::{Process, executable, owner_of};
pub use sources::Sources;
pub use stat::{Stat, queue_times, read_line, threads};
pub use survey::{Hazard, MAX_MODULES, Survey, survey, survey_after};

pub(crate) use debug_file::{find_under, open_regular};
