//! Finds glibc's record of a thread, and the thread-local storage beside it.

use crate::{
    arch::PAGE,
    scan::{process::Thread, snapshot::Snapshot},
    spans::{self, Span},
    target::Image,
};

/// The spare thread-local storage that glibc adds for `dlopen`.
const SPARE_TLS: u64 = 1664;
/// Where the record has its list of robust mutexes, if the storage lies above the thread pointer.
const ROBUST_LIST: u64 = 224;
/// The most of a stack that is searched for it.
const DEEPEST: u64 = 1 << 20;

pub struct Record {
    /// It and the storage.
    pub span: Span,
    pub inside: u64,
    /// The thread pointer, or zero if that is unknown.
    pub pointer: u64,
}

pub fn tls_size(modules: &[Image]) -> u64 {
    modules.iter().map(|module| module.tls_size).sum::<u64>() + SPARE_TLS
}

pub fn of_thread(snapshot: &Snapshot, thread: &Thread, tls_size: u64) -> Option<Record> {
    let (size, list) = (snapshot.isa.control_block, thread.robust_list);
    let Some(gap) = snapshot.isa.tls_above else {
        let found =
            || list.and_then(|list| headers(snapshot, list.saturating_sub(size)..list).last());
        let pointer =
            thread.thread_pointer.or_else(found).or_else(|| by_stack(snapshot, thread))?;
        let span = pointer.saturating_sub(tls_size)..pointer.saturating_add(size);
        return Some(Record { span, inside: pointer, pointer });
    };
    let found = || list.and_then(|list| by_table(snapshot, list..list.saturating_add(size)));
    let pointer = thread.thread_pointer.or_else(found);
    let start = list.map(|it| it.saturating_sub(ROBUST_LIST));
    let start = start.or(pointer.map(|it| it.saturating_sub(size)))?;
    let end = pointer.unwrap_or(start.saturating_add(size)).saturating_add(gap + tls_size);
    Some(Record { span: start..end, inside: pointer.or(list)?, pointer: pointer.unwrap_or(0) })
}

/// Where the record begins that a thread has left at the top of its stack.
pub fn atop(snapshot: &Snapshot, stack: &Span, tls_size: u64) -> Option<u64> {
    let top = |bytes| stack.end.saturating_sub(bytes).max(stack.start)..stack.end;
    let (size, pointers) = (2 * snapshot.isa.control_block, &snapshot.pointers);
    if snapshot.isa.tls_above.is_none() {
        return headers(snapshot, top(size)).last();
    }
    // The head of an empty list points to itself, and so does the word before it.
    let is_head = |&(at, value): &(u64, u64)| at == value && pointers.get(at - 8) == Some(at);
    pointers.within(top(size + tls_size)).find(is_head)?.0.checked_sub(ROBUST_LIST)
}

/// Before Linux 5.16, a core has the pointer of only the thread that crashed.
fn by_stack(snapshot: &Snapshot, thread: &Thread) -> Option<u64> {
    let top = thread
        .stack_pointer
        .filter(|_| thread.tid != snapshot.heap.pid && thread.robust_list.is_none())?;
    let home = spans::find(&snapshot.mappings, top, |it| &it.range)?;
    headers(snapshot, top..home.range.end.min(top.saturating_add(DEEPEST))).next()
}

/// Above the storage, a record points to itself from its first and third words.
fn headers(snapshot: &Snapshot, within: Span) -> impl Iterator<Item = u64> {
    let pointers = &snapshot.pointers;
    let fits = |&(at, value): &(u64, u64)| at == value && pointers.get(at + 16) == Some(at);
    pointers.within(within).filter(fits).map(|(at, _)| at)
}

/// Below it, the thread pointer leads to a table whose first entry is the storage just above.
fn by_table(snapshot: &Snapshot, within: Span) -> Option<u64> {
    let pointers = &snapshot.pointers;
    let fits = |&(at, table): &(u64, u64)| {
        pointers.get(table + 16).is_some_and(|block| (at + 16..=at + PAGE).contains(&block))
    };
    pointers.within(within).filter(|(at, _)| at.is_multiple_of(16)).find(fits).map(|(at, _)| at)
}
