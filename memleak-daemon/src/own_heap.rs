//! Keeps memleak's own heap from creeping, as sessions and their threads come and go.

/// glibc would give each short-lived thread an arena, and keep large freed blocks for later.
pub fn keep_compact() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the calls take no pointers.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// Gives free memory back to the kernel.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes no pointers.
    unsafe {
        libc::malloc_trim(0);
    }
}
