//! Counts goroutines by the line that started them.

use rustc_hash::FxHashMap;

use super::{
    origins::{Origins, search},
    table::Table,
};
use crate::{
    heap::Count,
    runtime::memory::{Memory, Paged},
};

const MOST_GOROUTINES: u64 = 1 << 24;
/// A goroutine's record has its stack's bounds first, and a pointer to itself here.
const ITSELF: u64 = 72;
/// About what a record takes; and how far into it the fields that move between versions lie.
const RECORD_BYTES: u64 = 416;
const MOVING: std::ops::Range<u64> = 128..400;
const LARGEST_STACK: u64 = 1 << 32;
/// The states of a record that has no goroutine, without the bit that the collector adds.
const UNUSED: [u32; 3] = [0, 6, 11];
const STATE_BITS: u32 = 0xfff;

#[derive(Clone, Copy)]
struct List {
    /// The address of the slice.
    all: u64,
    state: u64,
    creator: u64,
}

#[derive(Default)]
pub struct Goroutines {
    list: Option<List>,
    origins: Origins,
}

impl Goroutines {
    pub fn count(&mut self, memory: &mut Paged, table: &Table) -> Vec<Count> {
        self.list =
            self.list.or_else(|| search(memory, table, |memory, all| list_at(memory, table, all)));
        let Some(List { all, state, creator }) = self.list else { return Vec::new() };
        let (first, length) = (memory.field(all, 0), memory.field(all, 8).min(MOST_GOROUTINES));
        let records = (0..length).map_while(|nth| memory.word(first.wrapping_add(8 * nth)));
        let mut records = Vec::from_iter(records);
        records.sort_unstable();
        let mut sums = FxHashMap::<u64, (f64, f64)>::default();
        for record in records {
            let stack = memory.field(record, 8).wrapping_sub(memory.field(record, 0));
            if memory.field(record, ITSELF) == record
                && stack < LARGEST_STACK
                && !UNUSED.contains(&(memory.field(record, state) as u32 & STATE_BITS))
                && let Some(origin) = self.origins.number(&[memory.field(record, creator)])
            {
                let sum = sums.entry(origin).or_default();
                *sum = (sum.0 + (stack + RECORD_BYTES) as f64, sum.1 + 1.0);
            }
        }
        self.origins.counts(table, sums, "goroutines started by")
    }
}

/// The first goroutine is the main one. Its id and its function show where those fields are.
fn list_at(memory: &mut Paged, table: &Table, all: u64) -> Option<List> {
    let [first, length, room] = [0, 8, 16].map(|offset| memory.field(all, offset));
    let main = (1..=room.min(MOST_GOROUTINES)).contains(&length).then(|| memory.word(first))??;
    let mut field = |is: &dyn Fn(u64) -> bool| {
        MOVING
            .step_by(8)
            .find(|&at| memory.field(main, ITSELF) == main && is(memory.field(main, at)))
    };
    let id = field(&|word| word == 1).filter(|&id| id == 152 || id == 160);
    let starts = |word| table.name(word).is_some_and(|it| (&*it.0, it.1) == ("runtime.main", word));
    let start = field(&starts)?;
    // A goroutine that is ready to run has a state of 1 too, just before its id.
    let id = if memory.field(main, 160) == 1 { 160 } else { id? };
    Some(List { all, state: id - 8, creator: start - 16 })
}
