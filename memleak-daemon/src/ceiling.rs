//! Ends a command with an error, where running out of memory would abort it or get it killed.
//!
//! What a saved report expands to depends on its shape and on the format that it is rendered in.
//! So nothing is estimated: the allocator watches how large memleak has become.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    fs::File,
    os::unix::fs::FileExt,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// memleak's size is read again after this many bytes have been asked for.
const STEP: usize = 1 << 20;
/// About what the allocator adds to a block.
const HEADER: usize = 32;

struct Ceiling {
    statm: File,
    /// The most private, writable memory, in bytes.
    most: u64,
    unchecked: AtomicUsize,
    message: String,
}

static CEILING: OnceLock<Ceiling> = OnceLock::new();

/// From now on, prints `message` and exits with 1 when memory is refused, or before memleak
/// outgrows `room` more bytes.
pub fn impose(room: Option<u64>, message: String) {
    let Ok(statm) = File::open("/proc/self/statm") else { return };
    // The rest is for page tables, code, and output that is not yet on the disk.
    let most = room.zip(size(&statm)).map_or(u64::MAX, |(room, now)| now + room / 8 * 7);
    let _ = CEILING.set(Ceiling { statm, most, unchecked: AtomicUsize::new(0), message });
}

/// Counts what is untouched too, since that can become resident with no further allocation.
fn size(statm: &File) -> Option<u64> {
    let mut line = [0; 160];
    let length = statm.read_at(&mut line, 0).ok()?;
    let pages: u64 = str::from_utf8(&line[..length]).ok()?.split(' ').nth(5)?.parse().ok()?;
    Some(pages * procfs::page_size())
}

impl Ceiling {
    fn has_room(&self, bytes: usize) -> bool {
        if self.unchecked.fetch_add(bytes + HEADER, Relaxed).saturating_add(bytes) < STEP {
            return true;
        }
        self.unchecked.store(0, Relaxed);
        size(&self.statm).is_none_or(|now| now + bytes as u64 <= self.most)
    }

    #[cold]
    fn give_up(&self) -> ! {
        // SAFETY: the message is that long. Neither call allocates or takes a lock.
        unsafe {
            libc::write(libc::STDERR_FILENO, self.message.as_ptr().cast(), self.message.len());
            libc::_exit(1)
        }
    }
}

#[inline]
fn within(bytes: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    let Some(ceiling) = CEILING.get() else { return allocate() };
    let block = ceiling.has_room(bytes).then(allocate);
    block.filter(|block| !block.is_null()).unwrap_or_else(|| ceiling.give_up())
}

struct Watchful;

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

// SAFETY: every call is passed to the system's allocator as it is, and none unwinds.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        within(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        within(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        within(size.saturating_sub(layout.size()), || unsafe {
            System.realloc(block, layout, size)
        })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
