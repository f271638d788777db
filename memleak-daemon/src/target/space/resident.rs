//! Finds a process's resident pages, since reading any other would fault it in.
//!
//! A span may begin or end within one of the kernel's pages, where those are larger than the least.

use std::{
    fs::File,
    io,
    os::{fd::AsRawFd, unix::fs::FileExt},
};

use crate::{
    arch::page_size,
    spans::{self, Span},
};

/// Few enough bytes that the answer is still true when they are read.
const BATCH: u64 = 16 << 20;

/// The first resident pages of `span`, and the address up to which it looked.
pub fn next_batch(pagemap: &File, span: &Span) -> io::Result<(Vec<Span>, u64)> {
    by_search(pagemap, span).or_else(|_| by_listing(pagemap, span))
}

/// Since Linux 6.7. It skips terabytes of untouched address space at once.
fn by_search(pagemap: &File, span: &Span) -> io::Result<(Vec<Span>, u64)> {
    let mut found = [libc::page_region { start: 0, end: 0, categories: 0 }; 256];
    let page = page_size();
    let mut query = libc::pm_scan_arg {
        size: size_of::<libc::pm_scan_arg>() as u64,
        flags: 0,
        start: span.start / page * page,
        end: span.end,
        walk_end: 0,
        vec: found.as_mut_ptr() as u64,
        vec_len: found.len() as u64,
        max_pages: BATCH / page,
        category_inverted: libc::PAGE_IS_PFNZERO.into(),
        category_mask: (libc::PAGE_IS_PRESENT | libc::PAGE_IS_PFNZERO).into(),
        category_anyof_mask: 0,
        return_mask: libc::PAGE_IS_PRESENT.into(),
    };
    // SAFETY: the kernel writes to `query`, and to at most `vec_len` entries of `found`.
    let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), libc::PAGEMAP_SCAN, &raw mut query) };
    let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
    if query.walk_end <= span.start {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let runs = found[..count].iter().map(|it| it.start.max(span.start)..it.end.min(span.end));
    Ok((runs.collect(), query.walk_end.min(span.end)))
}

fn by_listing(pagemap: &File, span: &Span) -> io::Result<(Vec<Span>, u64)> {
    const PRESENT: u64 = 1 << 63;
    let end = span.end.min(span.start + BATCH);
    Ok((flagged(pagemap, &(span.start..end), PRESENT)?, end))
}

pub fn swapped(pagemap: &File, span: &Span) -> io::Result<Vec<Span>> {
    const SWAPPED: u64 = 1 << 62;
    flagged(pagemap, span, SWAPPED)
}

fn flagged(pagemap: &File, span: &Span, flag: u64) -> io::Result<Vec<Span>> {
    let page = page_size();
    let (first, end) = (span.start / page, span.end.div_ceil(page));
    let mut entries = vec![0; ((end - first) * 8) as usize];
    pagemap.read_exact_at(&mut entries, first * 8)?;
    let pages = (first * page..).step_by(page as usize).zip(entries.as_chunks().0);
    let flagged = pages.filter(|(_, entry)| u64::from_ne_bytes(**entry) & flag != 0);
    Ok(spans::merge(flagged.map(|(at, _)| at.max(span.start)..span.end.min(at + page))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_find_the_pages_that_were_written() {
        let size = page_size() as usize;
        let mut memory = memmap2::MmapMut::map_anon(64 * size).unwrap();
        memory.advise(memmap2::Advice::NoHugePage).unwrap();
        for page in [3, 4, 63] {
            memory[page * size] = 1;
        }
        let at = |page: u64| memory.as_ptr() as u64 + page * page_size();
        let pagemap = File::open("/proc/self/pagemap").unwrap();
        for way in [next_batch, by_listing] {
            let expected = (vec![at(3)..at(5), at(63)..at(64)], at(64));
            assert_eq!(way(&pagemap, &(at(0)..at(64))).unwrap(), expected);
        }
    }
}
