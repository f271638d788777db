//! Reads the ring buffer.
//!
//! aya's reader maps the ring twice, which doubles its share of the resident set, and can't stop
//! at a given position, which a consistent report needs while the target runs on.

use std::{
    os::fd::BorrowedFd,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
    time::Duration,
};

use anyhow::{Context, Result};
use memleak_common::{Allocation, Event, Global, PAGE_SIZE, Tag};
use memmap2::{MmapOptions, MmapRaw};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use crate::arch::page_size;

const BUSY: u32 = 1 << 31;
const DISCARDED: u32 = 1 << 30;
const HEADER: usize = 8;
/// The kernel repeats the ring's pages after its end. This much covers the longest record.
const OVERHANG: usize = 2 * PAGE_SIZE;

pub struct Record<'a> {
    pub tag: Tag,
    pub event: &'a Event,
    words: &'a [u64],
}

impl<'a> Record<'a> {
    pub fn new(words: &'a [u64]) -> Option<Self> {
        let event: &Event = view(words)?;
        Some(Self { tag: Tag::from_number(event.tag)?, event, words })
    }

    pub fn words(&self) -> &'a [u64] {
        self.words
    }

    /// An allocation, its return addresses, and the words of an interpreter's frames.
    pub fn allocation(&self) -> Option<(&'a Allocation, &'a [u64], &'a [u64])> {
        let head: &Allocation = view(self.words)?;
        let rest = &self.words[size_of::<Allocation>() / 8..];
        let (native, interpreted) =
            rest.split_at(rest.len().checked_sub(2 * head.interpreted as usize)?);
        Some((head, native, interpreted))
    }

    /// Whether it is a sample of processor time, or a page of one's stack.
    pub fn is_of_a_sample(&self) -> bool {
        self.tag == Tag::Sample
            || self.tag == Tag::StackPage && self.event.size == Tag::Sample as u64
    }

    /// What follows the event: for a stack page, its contents.
    pub fn payload(&self) -> &'a [u64] {
        &self.words[size_of::<Event>() / 8..]
    }
}

/// `T` must be one of the shared structs, for which any bits are valid.
fn view<T: Copy>(words: &[u64]) -> Option<&T> {
    // SAFETY: the words are long enough, and no shared struct is aligned more strictly.
    (size_of_val(words) >= size_of::<T>()).then(|| unsafe { &*words.as_ptr().cast() })
}

pub struct Ring {
    consumer: MmapRaw,
    /// The producer's page, then the data.
    producer: MmapRaw,
    size: u64,
}

impl Ring {
    pub(super) fn new(map: BorrowedFd, size: u32) -> Result<Self> {
        let page = page_size() as usize;
        let consumer = MmapOptions::new().len(page).map_raw(&map);
        let length = page + size as usize + OVERHANG;
        let producer = MmapOptions::new().offset(page as u64).len(length).map_raw_read_only(&map);
        let failed = "cannot map the ring buffer";
        Ok(Self {
            consumer: consumer.context(failed)?,
            producer: producer.context(failed)?,
            size: size.into(),
        })
    }

    /// Hands over every record that was begun before this call.
    pub fn drain(&mut self, mut handle: impl FnMut(Record)) {
        // SAFETY: each mapping begins with an aligned position, which the kernel uses atomically.
        let (consumed, produced) = unsafe {
            (
                &*self.consumer.as_ptr().cast::<AtomicU64>(),
                &*self.producer.as_ptr().cast::<AtomicU64>(),
            )
        };
        let (mut position, end) =
            (consumed.load(Ordering::Relaxed), produced.load(Ordering::Acquire));
        let mut published = position;
        while position < end {
            let start = self
                .producer
                .as_ptr()
                .wrapping_add(self.consumer.len() + (position & (self.size - 1)) as usize);
            // SAFETY: a record begins with an aligned header inside the mapping.
            let header = unsafe { &*start.cast::<AtomicU32>() }.load(Ordering::Acquire);
            if header & BUSY != 0 {
                std::thread::sleep(Duration::from_micros(20));
                continue;
            }
            let length = (header & !DISCARDED) as usize;
            if header & DISCARDED == 0 && length + HEADER <= OVERHANG {
                // SAFETY: the record is complete, mapped, and ours until the position moves past it.
                let words =
                    unsafe { std::slice::from_raw_parts(start.add(HEADER).cast(), length / 8) };
                Record::new(words).map(&mut handle);
            }
            position += (HEADER + length).next_multiple_of(8) as u64;
            // Each store takes the cache line from the target's CPU.
            if position - published >= 1 << 16 {
                consumed.store(position, Ordering::Release);
                published = position;
            }
        }
        consumed.store(position, Ordering::Release);
    }
}

/// Sleeps until the kernel programs ask for the reader, however much the ring holds.
pub struct Waiter(Epoll);

impl Waiter {
    pub(super) fn new(map: BorrowedFd) -> Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        epoll.add(map, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0))?;
        Ok(Self(epoll))
    }

    /// Asks for a wake-up. Call it before draining, so that no request falls between the two.
    pub fn arm(global: &Global) {
        global.reader_asleep.atomic().store(1, Ordering::SeqCst);
    }

    pub fn wait(&self, milliseconds: u16) {
        let _ = self.0.wait(&mut [EpollEvent::empty()], EpollTimeout::from(milliseconds));
    }
}
