//! Lists the blocks in the threads' caches, and in the batches that wait to move between them.

use rustc_hash::FxHashSet;

use super::records::{CENTRAL, Class, MAX_CLASSES, Tables};
use crate::heap::pages::Pages;

/// A thread's cache starts with a list for each class: its first block, its length and its size.
const LIST: u64 = 32;
const LIST_LENGTH: u64 = 8;
const LIST_SIZE: u64 = 24;
/// Its links to other threads' are somewhere in so many words after those.
const TRAILING_WORDS: usize = 12;
/// In a central list: the first and last blocks of each batch, and then how many there are.
const BATCHES: u64 = 128;
const MAX_BATCHES: u64 = 64;
const MAX_THREADS: usize = 1 << 16;
const MAX_BLOCKS: usize = 1 << 22;
const TRIES: usize = 4;

#[derive(Default)]
pub struct Cached {
    /// Sorted.
    pub blocks: Vec<u64>,
    /// Whether some list could not be followed.
    pub partial: bool,
    /// Links followed, those of failed tries too.
    steps: usize,
}

impl Cached {
    pub fn read(pages: &mut Pages, tables: &Tables) -> Self {
        let threads = threads(pages, tables);
        let mut cached = Self { partial: threads.is_empty(), ..Self::default() };
        for (nth, class) in (0..).zip(&tables.classes).skip(1) {
            let batches = tables.central + nth * CENTRAL + BATCHES;
            let count = |pages: &mut Pages| int(pages, batches + MAX_BATCHES * 16);
            for batch in 0..count(pages).unwrap_or(0).min(MAX_BATCHES) {
                cached.add(pages, batches + batch * 16, |pages| {
                    Some(if batch < count(pages)? { class.batch } else { 0 })
                });
            }
        }
        for thread in threads {
            for list in (1..tables.classes.len() as u64).map(|nth| thread + nth * LIST) {
                cached.add(pages, list, |pages| int(pages, list + LIST_LENGTH));
            }
        }
        cached.blocks.sort_unstable();
        cached
    }

    /// Adds the list whose first block's address is at `head`.
    fn add(&mut self, pages: &mut Pages, head: u64, length: impl Fn(&mut Pages) -> Option<u64>) {
        let before = self.blocks.len();
        for _ in 0..TRIES {
            let (Some(mut at), Some(length)) = (pages.word(head), length(pages)) else { break };
            // Its owner takes and adds blocks at the front meanwhile. A link that the program has
            // overwritten is most unlikely to lead to an end after as many steps.
            let slack = 2 + length / 8;
            let mut count = 0;
            while at != 0 && count < length + slack && length > 0 && self.steps < 2 * MAX_BLOCKS {
                let Some(next) = pages.word(at).filter(|_| at.is_multiple_of(8)) else { break };
                self.blocks.push(std::mem::replace(&mut at, next));
                (count, self.steps) = (count + 1, self.steps + 1);
            }
            let whole = at == 0 && count + slack >= length && self.blocks.len() <= MAX_BLOCKS;
            if whole || length == 0 {
                return;
            }
            let read = self.blocks.drain(before..).chain([at, head]);
            read.for_each(|word| pages.forget(word..word.saturating_add(8)));
        }
        self.partial = true;
    }
}

fn threads(pages: &mut Pages, tables: &Tables) -> Vec<u64> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut links = tables.threads.clone();
    while let Some(link) = links.pop().filter(|_| found.len() < MAX_THREADS) {
        let Some(cache) = pages.word(link).filter(|&cache| seen.insert(cache)) else { continue };
        if is_thread_cache(pages, &tables.classes, cache) {
            found.push(cache);
            links.extend((cache + MAX_CLASSES * LIST..).step_by(8).take(TRAILING_WORDS));
        }
    }
    found
}

pub fn is_thread_cache(pages: &mut Pages, classes: &[Class], at: u64) -> bool {
    let sizes = (0..).zip(classes).skip(1);
    let mut wrong =
        sizes.filter(|(nth, it)| int(pages, at + nth * LIST + LIST_SIZE) != Some(it.size));
    // One damaged word must not hide a thread, and those that it links to.
    at < 1 << 56 && wrong.nth(1).is_none()
}

fn int(pages: &mut Pages, at: u64) -> Option<u64> {
    pages.array(at).map(|bytes| u32::from_le_bytes(bytes).into())
}
