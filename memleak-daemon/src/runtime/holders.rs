//! Chooses the holders of a type that are worth naming.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

/// How many holders a type lists, besides the garbage among it.
const MOST_HOLDERS: usize = 4;
/// One with less of a type than this is listed only if it gains.
const LEAST_SHARE: u64 = 20;
/// A gain counts from this many blocks, or from that many bytes.
const LEAST_GAIN: (i64, i64) = (14, 64 << 10);
/// The first walk remembers this many holders, the largest, of those with that many blocks or with
/// bytes enough for a gain.
const REMEMBERED: (usize, i64) = (1 << 15, 4);

#[derive(Clone, Copy, Default)]
pub struct Held {
    pub bytes: i64,
    pub blocks: i64,
}

impl Held {
    #[inline]
    pub fn add(&mut self, bytes: u64, blocks: i64) {
        self.bytes = self.bytes.saturating_add_unsigned(bytes).min(i64::MAX / 2);
        self.blocks += blocks;
    }
}

/// What each path held of each type at the first walk, by numbers that stay the same for both.
#[derive(Default)]
pub struct Baseline(Option<FxHashMap<(u64, u64), Held>>);

impl Baseline {
    /// `None` at the first walk.
    pub fn gain(&self, of: (u64, u64), now: Held) -> Option<Held> {
        let then = self.0.as_ref()?.get(&of).copied().unwrap_or_default();
        Some(Held { bytes: now.bytes - then.bytes, blocks: now.blocks - then.blocks })
    }

    /// Only the first walk counts.
    pub fn remember(&mut self, sums: impl Iterator<Item = ((u64, u64), Held)>) {
        self.0.get_or_insert_with(|| {
            let counts =
                |(_, it): &(_, Held)| it.blocks >= REMEMBERED.1 || it.bytes >= LEAST_GAIN.1;
            let mut all: Vec<_> = sums.filter(counts).collect();
            all.sort_unstable_by_key(|(_, held)| Reverse(held.bytes));
            all.into_iter().take(REMEMBERED.0).collect()
        });
    }
}

/// Those that gain come first, with their gains. Any other's is zero, or unknown at the first walk.
pub fn choose<P: Copy + Ord>(
    all: Vec<(P, Held, Option<Held>)>,
    whole: u64,
    is_garbage: impl Fn(P) -> bool,
) -> Vec<(P, Held, Option<u64>)> {
    let counted = |gain: Held| match gain.blocks >= LEAST_GAIN.0 || gain.bytes >= LEAST_GAIN.1 {
        true => gain.bytes.max(0) as u64,
        false => 0,
    };
    let mut all: Vec<_> = all.into_iter().map(|it| (it.0, it.1, it.2.map(counted))).collect();
    all.retain(|&(path, now, gain)| {
        gain > Some(0) || now.bytes as u64 >= whole / LEAST_SHARE || is_garbage(path)
    });
    all.sort_unstable_by_key(|&(path, now, gain)| (Reverse((gain, now.bytes)), path));
    let listed = all.into_iter().enumerate();
    listed.filter(|(rank, it)| *rank < MOST_HOLDERS || is_garbage(it.0)).map(|it| it.1).collect()
}
