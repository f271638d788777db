//! Reads an interpreter's records, by the offsets that the daemon gave.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::bpf_probe_read_user;
use memleak_common::{Field, NO_FIELD, mix};

/// An address leaves this many bits of a word free.
pub const TAG_BITS: u32 = 17;

#[repr(C)]
pub struct Cursor {
    pub fields: [u64; Field::ALL.len()],
    /// The thread that is being looked at, and the one before it.
    pub thread: u64,
    pub last: u64,
    /// The thread whose id is the nearest above the stack pointer so far, and that id.
    pub found: u64,
    pub nearest: u64,
    pub frame: u64,
    /// How many reads it has taken.
    pub reads: u64,
    pub buffer: [u64; 3],
}

impl Cursor {
    #[inline(always)]
    pub fn field(&self, field: Field) -> u64 {
        self.fields[field as usize]
    }

    /// Zeros if they can't be read.
    #[inline(always)]
    pub fn fetch(&mut self, base: u64, field: Field, bytes: u32) {
        let address = base.wrapping_add(self.field(field));
        self.reads += 1;
        // SAFETY: no caller asks for more than the buffer holds, and the helper checks the address.
        unsafe {
            bpf_probe_read_user((&raw mut self.buffer).cast(), bytes, address as *const c_void)
        };
    }

    #[inline(always)]
    pub fn read(&mut self, base: u64, field: Field) -> u64 {
        self.fetch(base, field, 8);
        self.buffer[0]
    }

    #[inline(always)]
    pub fn enter(&mut self, thread: u64) {
        self.frame = self.read(thread, Field::Frame);
        if self.field(Field::Through) != NO_FIELD {
            self.frame = self.read(self.frame, Field::Through);
        }
    }

    /// Tells a thread's state from another's that has taken its place, or its stripe.
    #[inline(always)]
    pub fn tagged(&mut self, thread: u64, tid: u32) -> u64 {
        let tag = mix(self.read(thread, Field::ThreadId) ^ u64::from(tid)) >> (64 - TAG_BITS);
        thread << TAG_BITS | tag
    }
}
