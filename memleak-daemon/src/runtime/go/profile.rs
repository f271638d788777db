//! Reads the heap profile that the runtime keeps: a list of buckets, one for each stack and size.

use rustc_hash::FxHashMap;

use super::{
    origins::{Origins, search},
    samples::{Bucket, estimate, is_possible},
    table::Table,
};
use crate::{
    heap::Count,
    runtime::memory::{Memory, Paged},
};

const MOST_BUCKETS: usize = 1 << 20;
const DEEPEST: u64 = 2048;
/// The mean bytes between samples, unless the program has chosen otherwise.
const USUAL_RATE: u64 = 512 << 10;
/// A bucket's fields. After its stack come its counts: those of past collections, and three lots
/// that are not yet complete.
const NEXT: u64 = 8;
const KIND: u64 = 16;
const HASH: u64 = 24;
const SIZE: u64 = 32;
const DEPTH: u64 = 40;
const STACK: u64 = 48;
const OF_MEMORY: u64 = 1;
const LOT: u64 = 32;
/// Without either of these, the linker turns the profile off.
const READERS: [&str; 2] = ["runtime.MemProfile", "runtime.memProfileInternal"];

const OFF: &str = "it keeps no heap profile. Build it with `import _ \"net/http/pprof\"`, and leave \
    `runtime.MemProfileRate` above zero";
const STRANGE: &str = "its heap profile is not laid out as memleak expects";

#[derive(Default)]
pub struct Profile {
    is_kept: Option<bool>,
    /// The address of `runtime.mbuckets`.
    list: Option<u64>,
    /// The origin of each bucket, by its address. Buckets are never freed.
    buckets: FxHashMap<u64, Option<u64>>,
    origins: Origins,
}

impl Profile {
    /// `rate` is the address of the rate of sampling. Its error is a clause.
    pub fn count(
        &mut self,
        memory: &mut Paged,
        table: &Table,
        rate: Option<u64>,
    ) -> Result<Vec<Count>, &'static str> {
        let rate = rate.and_then(|address| memory.word(address)).unwrap_or(USUAL_RATE);
        if rate == 0 || !*self.is_kept.get_or_insert_with(|| READERS.iter().any(|it| table.has(it)))
        {
            return Err(OFF);
        }
        let is_list = |memory: &mut Paged, variable| {
            let first = memory.field(variable, 0);
            stack_of(memory, first).map(|_| variable)
        };
        self.list = self.list.or_else(|| search(memory, table, is_list));
        let mut bucket = self.list.map_or(0, |list| memory.field(list, 0));
        let mut sums = FxHashMap::<u64, Vec<Bucket>>::default();
        for _ in 0..MOST_BUCKETS {
            if bucket == 0 {
                break;
            }
            if !self.buckets.contains_key(&bucket) && self.buckets.len() < MOST_BUCKETS {
                memory.pages.renew(bucket..bucket.saturating_add(STACK).min(1 << 56));
                let stack = stack_of(memory, bucket).ok_or(STRANGE)?;
                self.buckets.insert(bucket, self.origins.number(&stack));
            }
            let size = memory.field(bucket, SIZE);
            let counts = bucket.wrapping_add(STACK + 8 * memory.field(bucket, DEPTH).min(DEEPEST));
            let lots =
                [0, 1, 2, 3].map(|lot| [0, 8, 16].map(|it| memory.field(counts, lot * LOT + it)));
            // They are written one after the other, so the bytes may lag.
            if lots[0][2].checked_rem(size).is_some_and(|rest| rest != 0) {
                return Err(STRANGE);
            }
            if let Some(&Some(origin)) = self.buckets.get(&bucket) {
                let sum =
                    |field: usize, lots: &[[u64; 3]]| lots.iter().map(|it| it[field] as f64).sum();
                let [judged, recent] =
                    [&lots[..1], &lots[1..]].map(|lots| (sum(0, lots), sum(1, lots)));
                sums.entry(origin).or_default().push(Bucket { size, judged, recent });
            }
            bucket = memory.field(bucket, NEXT);
        }
        let sums = sums.into_iter().map(|(origin, all)| (origin, estimate(&all, rate)));
        let sums = FxHashMap::from_iter(sums);
        if !is_possible(sums.values().copied()) {
            return Err(STRANGE);
        }
        let mut counts = self.origins.counts(table, sums, "allocations in");
        counts.iter_mut().for_each(|count| count.is_estimated = true);
        Ok(counts)
    }
}

/// `None` unless it is a bucket of the heap profile, by the hash that it has of its stack and size.
fn stack_of(memory: &mut impl Memory, bucket: u64) -> Option<Vec<u64>> {
    let depth = memory.field(bucket, DEPTH);
    if memory.field(bucket, KIND) != OF_MEMORY || depth > DEEPEST {
        return None;
    }
    let stack = Vec::from_iter((0..depth).map(|nth| memory.field(bucket, STACK + 8 * nth)));
    let size = memory.field(bucket, SIZE);
    let mix = |hash: u64, word: &u64| {
        let hash = hash.wrapping_add(*word).wrapping_mul(1025);
        hash ^ hash >> 6
    };
    let hash = stack.iter().chain([&size]).fold(0, mix).wrapping_mul(9);
    (size != 0 && hash ^ hash >> 11 == memory.field(bucket, HASH)).then_some(stack)
}
