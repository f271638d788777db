//! Who calls a function, as far as its own file shows.

use std::collections::BTreeSet;

use super::Elf;
use crate::arch::{self, Code};

/// The most code searched in one file, and the most calls and jumps kept.
const MAX_CODE: usize = 512 << 20;
const MAX_EDGES: usize = 4 << 20;
/// The most PLT entries and tail-calling functions followed back from one function.
const MAX_ENTRIES: usize = 64;
/// The most calls, and the most jumps, looked at for each of those.
const MAX_EACH: usize = 1024;

/// Sorted by whether it is a call, where it goes, and where it is.
pub struct Calls(Vec<(bool, u32, u32)>);

impl Calls {
    pub fn new(elf: &Elf) -> Self {
        let mut room = MAX_CODE;
        let transfers = elf.code().flat_map(|(start, bytes)| {
            let length = bytes.len().min(room);
            room -= length;
            (elf.isa().transfers)(&bytes[..length], start)
        });
        let edges = transfers.filter_map(|it| {
            let to = if it.by_slot { elf.import(it.to)? } else { it.to };
            elf.code_offset(to)?;
            Some((it.is_call, to.try_into().ok()?, it.from.try_into().ok()?))
        });
        let mut edges: Vec<_> = edges.take(MAX_EDGES).collect();
        edges.sort_unstable();
        edges.shrink_to_fit();
        Self(edges)
    }

    /// The calls, or the jumps, that go straight to an address.
    pub fn to(&self, address: u64, is_call: bool) -> impl Iterator<Item = u64> {
        let key = |edge: &(bool, u32, u32)| (edge.0, u64::from(edge.1));
        let first = self.0.partition_point(|edge| key(edge) < (is_call, address));
        let edges = self.0[first..].iter().take_while(move |edge| key(edge) == (is_call, address));
        edges.take(MAX_EACH).map(|edge| edge.2.into())
    }

    /// The calls that a function returns to, those that reach it by the PLT or a tail call included.
    pub fn reaching(&self, elf: &Elf, function: u64) -> impl Iterator<Item = u64> {
        let (mut entries, mut queue) = (BTreeSet::from([function]), vec![function]);
        while let Some(entry) = queue.pop() {
            for jump in self.to(entry, false) {
                let own = elf.function_at(jump).map(|bounds| bounds.start);
                let is_called = |start: &u64| self.to(*start, true).next().is_some();
                let start = arch::stub_starts(elf, jump).find(is_called).or(own);
                queue.extend(
                    start.filter(|&start| entries.len() < MAX_ENTRIES && entries.insert(start)),
                );
            }
        }
        entries.into_iter().flat_map(|entry| self.to(entry, true))
    }
}
