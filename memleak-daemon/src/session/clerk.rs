//! The thread that turns a session's events into entries in its books.
//!
//! It alone reads the process's files for that, with no lock held, so a file that hangs stalls
//! only this process's books.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
};

use anyhow::Result;
use memleak_common::{Event, Field, Op, SIEVED, Tag};
use rustc_hash::FxHashMap;

use super::{
    handle::Session,
    inbox::{Code, Item},
    priority,
};
use crate::{
    aim::Source,
    books::{Call, Entry},
    heap::look::Look,
    ledger::Ranges,
    model::{Kind, SiteIndex},
    patience::Pulse,
    probe::{self, Missed, Record},
    stack::{Resolver, Samples},
    target::Caller,
};

/// The protection bits of `mmap` that allow some access.
const ANY_ACCESS: u64 = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as u64;

/// It runs until the session's inbox is closed.
pub(super) fn start(session: &Arc<Session>) -> Result<()> {
    let own = session.clone();
    let thread = thread::Builder::new().name("clerk".into()).spawn(move || run(&own))?;
    session.inbox.pulse.get_or_init(|| Pulse::of(&thread));
    Ok(())
}

fn run(session: &Session) {
    priority::hasten();
    let work = || {
        let resolver = Resolver::new(session.process.clone(), session.options().depth as usize);
        let mut clerk = Clerk {
            session,
            resolver,
            entries: Vec::new(),
            samples: Samples::default(),
            ticks: Vec::new(),
            callers: FxHashMap::default(),
            knows_python: false,
        };
        session.inbox.serve(|item| clerk.take(item));
    };
    if catch_unwind(AssertUnwindSafe(work)).is_err() {
        session.status.give_up("an internal error");
    }
}

struct Clerk<'a> {
    session: &'a Session,
    resolver: Resolver,
    entries: Vec<Entry>,
    samples: Samples,
    /// Those that are yet to be counted, each with its stack.
    ticks: Vec<(SiteIndex, u64)>,
    /// Those that have had a probe, by the addresses that they return to.
    callers: FxHashMap<u64, Caller>,
    knows_python: bool,
}

impl Clerk<'_> {
    fn take(&mut self, item: Item) {
        match item {
            Item::Records(words) => {
                let mut rest = &words[..];
                while let Some((record, after)) =
                    rest.split_first().map(|(n, it)| it.split_at(*n as usize))
                {
                    let entry = Record::new(record).and_then(|record| self.entry(&record));
                    self.entries.extend(entry);
                    rest = after;
                }
            }
            Item::Entry(entry) => self.entries.push(entry),
            Item::Callers(callers) => self.callers.extend(callers),
            Item::Missed(missed) => self.miss(missed.as_deref()),
            Item::Code(Code::Expected) => self.resolver.space.expect_new_code(),
            Item::Code(Code::Changed) => self.resolver.space.invalidate(),
            Item::Code(Code::Loaded) => self.resolver.space.refresh(),
            Item::Code(Code::Replaced) => {
                // In this order, so that no old rule is installed under the new epoch.
                self.resolver.forget_code();
                self.session.seat.target().code_epoch.atomic().fetch_add(1, Relaxed);
            }
        }
        self.meet_python();
        let mut desk = self.session.desk();
        self.resolver.update(&mut desk.catalogue);
        self.entries.drain(..).for_each(|entry| desk.enter(&entry));
        // Only now has the catalogue all that names them.
        if let Some(sampler) = &self.session.sampler {
            self.ticks
                .drain(..)
                .for_each(|(stack, ticks)| sampler.count(&self.samples, stack, ticks));
        }
    }

    /// Tells the kernel programs of an interpreter, once it has been loaded.
    fn meet_python(&mut self) {
        let Some(python) = self.resolver.space.python.as_ref().filter(|_| !self.knows_python)
        else {
            return;
        };
        self.knows_python = true;
        match python {
            // They begin to walk once the first is set.
            Ok(frames) => Field::ALL.iter().rev().for_each(|&field| {
                self.session.seat.target().interpreter[field as usize]
                    .set(frames.interpreter.field(field));
            }),
            Err(why) if !self.session.options().census => self.session.warn(why.clone()),
            Err(_) => {}
        }
    }

    fn miss(&mut self, missed: Option<&Missed>) {
        let (desk, slot) = (self.session.desk(), self.session.seat.slot);
        let blocks = desk.books().blocks().iter().map(|(address, _)| address);
        let all = blocks.chain(desk.books().ranges().iter().map(|piece| piece.start));
        let mut addresses: Vec<_> =
            all.filter(|&at| missed.is_none_or(|it| it.may_hold(slot, at))).collect();
        addresses.sort_unstable();
        self.entries.push(Entry::Missed(addresses));
        if missed.is_none() {
            self.resolver.forget_code();
        }
    }

    fn entry(&mut self, record: &Record) -> Option<Entry> {
        let &Event { tid, address, size, .. } = record.event;
        let (pages, started) = (|| Ranges::pages(address, size), self.session.status.started);
        let mut call = |kind| {
            let ((head, frames, interpreted), tables) =
                (record.allocation()?, self.session.seat.tables());
            // A caller's probe knows neither the size nor the wrappers that have returned.
            let in_caller = record.tag == Tag::Landed && head.detail != SIEVED;
            let caller = frames.first().filter(|_| in_caller).and_then(|it| self.callers.get(it));
            let size = caller.and_then(|it| it.size.or(it.hint)).unwrap_or(size);
            let whole = caller.map(|caller| [&caller.inner, frames].concat());
            let frames = whole.as_deref().unwrap_or(frames);
            let learnt = |pc, rule| tables.install_rule(head.code_epoch, pc, rule);
            // The line that happens to need the next arena is not to blame for what fills it.
            let is_arena = kind == Kind::Mmap && self.resolver.is_arena(size, frames);
            let interpreted = if is_arena { &[] } else { interpreted };
            let site = self.resolver.site_of(kind, head, (frames, interpreted), learnt);
            let site = site.filter(|_| !is_arena || !self.session.options().census);
            let at = head.time.saturating_sub(started);
            Some((
                Call { address, size, at, site, tid, thread_name: head.thread_name },
                head.detail,
            ))
        };
        Some(match record.tag {
            Tag::Alloc => {
                call(Kind::Heap).map(|(call, interval)| Entry::Allocated(call, interval))?
            }
            Tag::Landed => match call(Kind::Heap)? {
                (call, SIEVED) => Entry::Landed(call, Source::Sieve),
                (call, op) if op == Op::Hot as u64 => Entry::Landed(call, Source::Hot),
                (call, op) if op == Op::Born as u64 => Entry::Landed(call, Source::Born),
                (call, _) => Entry::Landed(call, Source::Cold),
            },
            Tag::Glimpse => {
                Entry::Glimpsed(address, Look::of_words(record.payload().iter().copied()))
            }
            Tag::Map => call(Kind::Mmap)
                .map(|(call, access)| Entry::Mapped(call, access & ANY_ACCESS != 0))?,
            Tag::Moved => Entry::Moved(call(Kind::Mmap)?.0),
            Tag::Free => Entry::Freed(address),
            Tag::Resize => Entry::Resizing { tid, address, may_fail: size != 0 },
            Tag::Restore => Entry::ResizeFailed { tid, address },
            Tag::Unmap => Entry::Unmapped(pages()),
            Tag::Move => Entry::Moving { tid, pages: pages() },
            Tag::RestoreRange => Entry::MoveFailed { tid },
            Tag::Commit | Tag::Reserve => {
                let (usable, at) =
                    (record.tag == Tag::Commit, probe::now().saturating_sub(started));
                Entry::Protected { pages: pages(), usable, at }
            }
            Tag::StackPage => {
                let copies = match record.is_of_a_sample() {
                    true => &mut self.samples.copies,
                    false => &mut self.resolver.copies,
                };
                copies.add(tid, address, record.payload());
                return None;
            }
            Tag::Sample => {
                let ((head, frames, interpreted), tables) =
                    (record.allocation()?, self.session.seat.tables());
                let learnt = |pc, rule| tables.install_rule(head.code_epoch, pc, rule);
                let stack =
                    self.samples.number(&mut self.resolver, head, (frames, interpreted), learnt);
                self.ticks.push((stack, head.detail));
                return None;
            }
            Tag::CodeChange => {
                self.resolver.forget_code();
                return None;
            }
            Tag::Fork | Tag::Exec | Tag::ThreadExit | Tag::Victim | Tag::Crash => return None,
        })
    }
}
