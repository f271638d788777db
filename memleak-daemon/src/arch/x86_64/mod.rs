//! x86-64.

mod calls;
mod decode;
#[cfg(target_arch = "x86_64")]
pub mod host;
mod isa;

pub use isa::ISA;
