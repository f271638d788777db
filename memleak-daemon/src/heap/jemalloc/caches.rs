//! Lists the blocks in threads' caches. Their slabs and extents say that they are used.
//!
//! Each thread has its cache in its thread-local data. Those are linked in a ring, to which some of
//! jemalloc's variables point. The offsets vary from build to build, so they are found by shape.

use rustc_hash::FxHashSet;

use super::tree::Tree;
use crate::{heap::pages::Pages, spans::Span};

/// The words of a thread's data in which its link and bins lie.
const WORDS: usize = 512;
/// So many bins in a row are no accident.
const RUN: usize = 4;
/// In 5.2 other fields, of fewer words than this, lie between the small and the large bins.
const GAP: usize = 32;
/// The bins' stacks lie one after the other, and none is longer.
const MAX_STACK: u64 = 1 << 16;
const MAX_THREADS: usize = 1 << 16;
const MAX_CACHED: usize = 1 << 22;
const TRIES: usize = 3;

/// Takes the three words of a bin, and gives the filled part of its stack, which ends at the top.
type Bin = fn(&[u64]) -> Option<Span>;

/// 5.3: the first filled slot, a counter, and the low 16 bits of the stack's marks.
fn by_marks(bin: &[u64]) -> Option<Span> {
    let [low_water, full, empty] = [0, 16, 32].map(|shift| (bin[2] >> shift) as u16);
    let [filled, low, room] = [bin[0] as u16, low_water, full].map(|it| empty.wrapping_sub(it));
    let sound = room > 0 && filled <= room && low <= room && (filled | low | room) % 8 == 0;
    Some(bin[0]..bin[0].checked_add(filled.into())?).filter(|_| sound)
}

/// 5.2: a low-water mark and a count, a counter, and the top of the stack.
fn by_count(bin: &[u64]) -> Option<Span> {
    let (low_water, filled) = ((bin[0] as u32).wrapping_add(1), (bin[0] >> 32) * 8);
    let sound = filled < MAX_STACK && u64::from(low_water) < MAX_STACK / 8;
    Some(bin[2].checked_sub(filled)?..bin[2]).filter(|_| sound)
}

/// The variables that point to a thread's data, with the offset of the ring's link in that. One is
/// the head of the ring. The others are locks' last owners, who may have exited.
pub type Heads = Vec<(u64, u64)>;

#[derive(Default)]
pub struct Cached {
    /// Their addresses, last first.
    blocks: Vec<u64>,
    /// Where each thread's stacks lie. A slot keeps its address after the block is handed out.
    pub stacks: Vec<Span>,
    /// How many bins each of those threads has.
    bins: usize,
    pub threads: usize,
    pub whole: bool,
}

impl Cached {
    pub fn read(pages: &mut Pages, heads: &Heads) -> Self {
        let mut cached = Self { whole: true, ..Self::default() };
        let mut seen = FxHashSet::default();
        for &(head, link) in heads {
            let threads = (0..TRIES).find_map(|_| ring(pages, head, link, &seen));
            cached.whole &= threads.is_some();
            for thread in threads.into_iter().flatten().filter(|&thread| seen.insert(thread)) {
                cached.whole &= cached.add(pages, thread).is_some();
            }
        }
        cached.blocks.sort_unstable_by(|a, b| b.cmp(a));
        Self { threads: seen.len(), whole: cached.whole && !seen.is_empty(), ..cached }
    }

    fn add(&mut self, pages: &mut Pages, thread: u64) -> Option<()> {
        pages.forget(thread..thread.saturating_add(WORDS as u64 * 8));
        let (words, there) = words(pages, thread);
        let stacks = stacks(&words);
        let Some((first, last)) = stacks.first().zip(stacks.last()) else {
            return there.then_some(());
        };
        pages.forget(first.start..last.end);
        self.stacks.push(first.start..last.end);
        // A bin that makes no sense is passed over, and then this thread has fewer than the others.
        self.whole &= [0, stacks.len()].contains(&std::mem::replace(&mut self.bins, stacks.len()));
        for slot in stacks.into_iter().flat_map(|stack| stack.step_by(8)) {
            let block = pages.word(slot).filter(|_| self.blocks.len() < MAX_CACHED)?;
            self.blocks.push(block);
        }
        Some(())
    }

    /// To be asked in ascending order.
    #[inline]
    pub fn contains(&mut self, block: u64) -> bool {
        while self.blocks.pop_if(|cached| *cached < block).is_some() {}
        self.blocks.last() == Some(&block)
    }
}

pub fn heads(pages: &mut Pages, tree: &Tree, data: &Span) -> Heads {
    let candidates = tree.variables(pages, data);
    let head = |(slot, thread): (u64, u64)| {
        let words = Some(words(pages, thread).0).filter(|words| !stacks(words).is_empty())?;
        let (link, _) = (0..).step_by(8).zip(words).find(|&(link, next)| {
            previous(pages, next, link) == Some(thread) || is_followed(pages, thread, link)
        })?;
        Some((slot, link))
    };
    candidates.into_iter().filter_map(head).collect()
}

fn previous(pages: &mut Pages, thread: u64, link: u64) -> Option<u64> {
    pages.word(thread.checked_add(link + 8).filter(|_| thread.is_multiple_of(8))?)
}

/// Whether another thread's link leads to this one, whatever has become of its own.
fn is_followed(pages: &mut Pages, thread: u64, link: u64) -> bool {
    let before = previous(pages, thread, link).filter(|&it| it != thread && it.is_multiple_of(8));
    before.and_then(|before| pages.word(before.checked_add(link)?)) == Some(thread)
}

/// The threads of a ring, unless they have been `seen`. `None` if it breaks off.
fn ring(pages: &mut Pages, head: u64, link: u64, seen: &FxHashSet<u64>) -> Option<Vec<u64>> {
    pages.forget(head..head + 8);
    let first = pages.word(head)?;
    let (mut threads, mut at) = (Vec::new(), first);
    while !seen.contains(&at) && threads.len() + seen.len() < MAX_THREADS {
        let slot = at.saturating_add(link);
        pages.forget(slot..slot.saturating_add(16));
        // The data of a thread that has exited may be anything.
        match pages.word(slot).filter(|&next| previous(pages, next, link) == Some(at)) {
            None => {
                return (threads.is_empty() && !is_followed(pages, at, link)).then_some(threads);
            }
            Some(next) => threads.push(std::mem::replace(&mut at, next)),
        }
        if at == first {
            return Some(threads);
        }
    }
    seen.contains(&at).then_some(threads)
}

fn words(pages: &mut Pages, thread: u64) -> ([u64; WORDS], bool) {
    let mut bytes = [0; WORDS * 8];
    let there = pages.read(thread, &mut bytes);
    (std::array::from_fn(|nth| u64::from_le_bytes(bytes.as_chunks().0[nth])), there)
}

/// The filled parts of the stacks of the bins among a thread's words.
fn stacks(words: &[u64]) -> Vec<Span> {
    let follows = |last: &Span, next: &Span| {
        last.end <= next.start && (1..MAX_STACK).contains(&(next.end - last.end))
    };
    let from = |start: usize, decode: Bin| {
        let bin = |at: usize| {
            decode(words.get(at..at + 3)?).filter(|it| it.end >> 16 != 0 && it.end % 8 == 0)
        };
        let (first, mut at) = (bin(start)?, start + 3);
        let mut stacks = vec![first];
        loop {
            let (last, skip) = (stacks.last()?, if stacks.len() < RUN { 1 } else { GAP });
            let next =
                (at..at + skip).find_map(|at| Some((at, bin(at).filter(|it| follows(last, it))?)));
            let Some((place, stack)) = next else { return (stacks.len() >= RUN).then_some(stacks) };
            stacks.push(stack);
            at = place + 3;
        }
    };
    let either = |start| [by_marks, by_count].into_iter().find_map(|decode| from(start, decode));
    (0..words.len()).find_map(either).unwrap_or_default()
}
