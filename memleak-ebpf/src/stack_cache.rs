//! Reads the target's stack a stretch at a time: one read costs far more than the bytes in it.

use aya_ebpf::helpers::generated::bpf_probe_read_user;
use memleak_common::PAGE_SIZE;

const WORDS: usize = 64;
const BYTES: u64 = 8 * WORDS as u64;

#[repr(C)]
pub struct StackCache {
    start: u64,
    words: [u64; WORDS],
}

impl StackCache {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.start = u64::MAX;
    }

    /// Zero if it can't be read. A stretch is aligned, so it never spans two pages.
    #[inline(always)]
    pub fn read(&mut self, address: u64) -> u64 {
        const { assert!((PAGE_SIZE as u64).is_multiple_of(BYTES)) };
        let start = address & !(BYTES - 1);
        if start != self.start {
            self.start = start;
            // SAFETY: the buffer has that length. A read that fails leaves zeros.
            unsafe {
                bpf_probe_read_user((&raw mut self.words).cast(), BYTES as u32, start as *const _)
            };
        }
        if address.is_multiple_of(8) { self.words[(address / 8) as usize % WORDS] } else { 0 }
    }
}
