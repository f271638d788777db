//! arm64.

mod calls;
mod decode;
#[cfg(target_arch = "aarch64")]
pub mod host;
mod isa;
mod memory;
#[cfg(test)]
mod tests;
mod word;

pub use isa::ISA;
