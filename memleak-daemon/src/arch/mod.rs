//! All that knows an instruction set. Each has a folder, which describes it as an [`Isa`], and whose
//! `host.rs` has what only a memleak that runs on it needs. The rest reads any of them.

mod aarch64;
mod analysis;
mod code;
mod instruction;
mod isa;
mod stopped;
mod unwind;
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64::host::*;
pub use analysis::*;
pub use code::{Birth, Body, Call, Callee, Code, Exit, Listing, Needs, Placement, Referent};
pub use isa::Isa;
pub use stopped::{Doing, Stopped};
pub use unwind::{rule_at_entry, rule_of};
#[cfg(target_arch = "x86_64")]
pub use x86_64::host::*;

pub static ALL: [&Isa; 2] = [&x86_64::ISA, &aarch64::ISA];

/// The smallest page that there is, and the unit in which memory is read.
pub const PAGE: u64 = 4096;
pub const LARGEST_PAGE: u64 = 64 << 10;
pub const HUGE_PAGE: usize = 2 << 20;

/// This kernel's page, which is a multiple of [`PAGE`].
pub fn page_size() -> u64 {
    procfs::page_size()
}

/// For the processes of this machine, which all have their first stack at the top.
pub fn address_mask() -> u64 {
    // SAFETY: the call takes no memory.
    HOST.address_mask(unsafe { libc::getauxval(libc::AT_RANDOM) })
}

pub fn of_elf(machine: u16) -> Option<&'static Isa> {
    ALL.into_iter().find(|isa| isa.elf_machine == machine)
}

/// For a message, as in "not x86-64 or arm64 code".
pub fn names() -> String {
    ALL.map(|isa| isa.name).join(" or ")
}

impl Default for &'static Isa {
    fn default() -> Self {
        HOST
    }
}
