//! A heap's pointers lead anywhere, so following millions of them is mostly waiting for memory.

use crate::arch::{self, HUGE_PAGE};

/// How many steps ahead a loop asks for what it will need.
pub const AHEAD: usize = 8;

/// Starts to load an item that will be needed shortly.
pub fn prefetch<T>(item: Option<&T>) {
    if let Some(item) = item {
        arch::prefetch(item);
    }
}

/// An empty vector, in huge pages if it is large and the kernel has any.
pub fn with_room<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::<T>::with_capacity(capacity);
    let start = items.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = (capacity * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies in the vector's own allocation, and the advice changes no data.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
    items
}

/// `count` items that will be visited in no order.
pub fn table<T>(count: usize, item: impl FnMut(usize) -> T) -> Vec<T> {
    let mut items = with_room(count);
    items.extend((0..count).map(item));
    items
}
