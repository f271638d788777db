//! All that knows an instruction set. Each has a folder, which provides the same names.

mod code;
mod stopped;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub use code::{Birth, Body, Call, Callee, Code, Exit, Listing, Needs, Placement, Referent};
pub use stopped::Stopped;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;
