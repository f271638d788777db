//! Survives a mapped file being truncated.
//!
//! ELF files are mapped, here and in blazesym, and their owner can shorten them at any time.
//! Reading past the new end raises SIGBUS. Zeros are put there instead, which parse as a corrupt
//! file and cost only frames.

use std::{ffi::c_void, sync::Once};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use crate::arch::page_size;

pub fn survive() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // The handler finds it ready.
        page_size();
        let action =
            SigAction::new(SigHandler::SigAction(fill), SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler makes only system calls.
        let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
    });
}

extern "C" fn fill(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    let size = page_size() as usize;
    // SAFETY: the kernel passes a valid `info`, and the page replaced had nothing behind it.
    unsafe {
        let page = (*info).si_addr().map_addr(|address| address - address % size);
        if (*info).si_code != libc::BUS_ADRERR
            || libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED
        {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    #[test]
    fn a_truncated_mapping_reads_as_zeros() {
        super::survive();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[7; 8192]).unwrap();
        // SAFETY: the test is of what happens when the file changes.
        let map = unsafe { memmap2::Mmap::map(&file) }.unwrap();
        file.set_len(4096).unwrap();
        assert_eq!((map[0], map[5000]), (7, 0));
    }
}
