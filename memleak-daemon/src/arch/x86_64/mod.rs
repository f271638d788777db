//! x86-64.

mod births;
mod calls;
mod epilogue;
mod exits;
mod flow;
mod landing;
mod listing;
mod passing;
mod placement;
pub mod specimens;
mod thin;
mod thread;
mod unwind;

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

pub use births::{Hook, births, jumps_out};
pub use calls::{references, stub_at, stub_starts, transfers};
pub use epilogue::rule_after;
pub use exits::exits;
pub use flow::follow;
pub use landing::after_call;
pub use listing::list;
pub use passing::{RESULTS, passes_back, uses_result};
pub use placement::{at_emulated, at_symbol};
pub use thin::always_allocates;
pub use thread::{
    CONTROL_BLOCK, LOADER_CALLS, PRESERVED_REGISTERS, RED_ZONE, REGISTERS, dumped,
    enables_shadow_stack, has_shadow_stack, stopped,
};
pub use unwind::{rule_at_entry, rule_of};

pub const NAME: &str = "x86-64";
pub const ELF_MACHINE: u16 = object::elf::EM_X86_64;
/// As DWARF numbers them.
pub const STACK_REGISTER: gimli::Register = gimli::X86_64::RSP;
pub const FRAME_REGISTER: gimli::Register = gimli::X86_64::RBP;
pub const PAGE: u64 = 4096;
pub const HUGE_PAGE: usize = 2 << 20;
/// What the kernel writes over a probed instruction.
pub const BREAKPOINT: &[u8] = &[0xcc];

/// Starts to load an item into the processor's cache.
pub fn prefetch<T>(item: &T) {
    // SAFETY: every x86-64 processor has the instruction, and it changes nothing.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(item).cast()) };
}
