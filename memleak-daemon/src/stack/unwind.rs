//! Finishes a walk that the kernel had no rule for, over its copy of the stack.

use memleak_common::{NOTE, NOTE_MASK, PAGE_SIZE, Registers, Rule, RuleKind, WalkEnd};
use rustc_hash::FxHashMap;

use crate::arch;

/// The most pages held for allocations that haven't arrived.
const MAX_PAGES: usize = 1024;

/// Pages of stack, by thread, waiting for the allocation that they were copied for.
#[derive(Default)]
pub struct StackCopies {
    threads: FxHashMap<u32, StackCopy>,
    pages: usize,
}

#[derive(Default)]
pub struct StackCopy(Vec<(u64, Box<[u64]>)>);

impl StackCopies {
    pub fn add(&mut self, tid: u32, address: u64, words: &[u64]) {
        if self.pages >= MAX_PAGES {
            *self = Self::default();
        }
        // Pages come in rising order. Any before these belonged to an allocation that was lost.
        if self
            .threads
            .get(&tid)
            .and_then(|copy| copy.0.last())
            .is_some_and(|&(last, _)| last >= address)
        {
            self.take(tid);
        }
        self.threads.entry(tid).or_default().0.push((address, words.into()));
        self.pages += 1;
    }

    pub fn take(&mut self, tid: u32) -> StackCopy {
        let copy = self.threads.remove(&tid).unwrap_or_default();
        self.pages -= copy.0.len();
        copy
    }
}

impl StackCopy {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn read(&self, address: u64) -> Option<u64> {
        let within = address % PAGE_SIZE as u64;
        let (_, words) = self.0.iter().find(|&&(page, _)| page == address - within)?;
        words.get(within as usize / 8).copied().filter(|_| within.is_multiple_of(8))
    }
}

/// Extends `frames`, whose last is the frame that `at` describes, to at most `depth`, not counting notes.
/// `read` is of the stack, and `elsewhere` of what a frame points to.
pub fn resume(
    frames: &mut Vec<u64>,
    mut at: Registers,
    mut depth: usize,
    mut rule_for: impl FnMut(u64) -> Option<Rule>,
    (read, elsewhere): (impl Fn(u64) -> Option<u64>, impl Fn(u64) -> Option<u64>),
) -> WalkEnd {
    frames.pop();
    depth += frames.iter().filter(|&word| word & NOTE_MASK == NOTE).count();
    while frames.len() < depth {
        let Some(rule) = rule_for(at.pc).filter(|rule| !rule.is(RuleKind::Invalid)) else { break };
        frames.push(at.pc);
        if let Some(notes) = rule.notes(&at, |it| read(it).or_else(|| elsewhere(it)).unwrap_or(0)) {
            frames.extend(notes);
            depth += notes.len();
        }
        if let Err(end) = rule.step(&mut at, &read) {
            return end;
        }
        at.pc &= arch::address_mask();
    }
    WalkEnd::Cut
}

#[cfg(test)]
mod tests {
    use super::*;

    const SP: u64 = 0x7000;

    /// Frames 1 to 4: plain, saving `rbp`, using `rbp`, outermost.
    fn walk(stack: &[u64], depth: usize) -> (Vec<u64>, WalkEnd) {
        let rule_for = |pc| match pc {
            1 => Some(Rule::new(RuleKind::Sp, 16, -8, 0)),
            2 => Some(Rule::new(RuleKind::Sp, 24, -8, -16)),
            3 => Some(Rule::FRAME_POINTER),
            4 => Some(Rule::plain(RuleKind::Outermost)),
            _ => Some(Rule::plain(RuleKind::Invalid)),
        };
        let mut copies = StackCopies::default();
        copies.add(9, SP, stack);
        let (copy, mut frames) = (copies.take(9), vec![1]);
        let at = Registers { pc: 1, sp: SP, bp: 0xbad, ..Registers::default() };
        let end =
            resume(&mut frames, at, depth, rule_for, (|address| copy.read(address), |_| None));
        (frames, end)
    }

    const STACK: [u64; 8] = [0, 2, 0, SP + 48, 3, 0, 0, 4];

    #[test]
    fn reaches_the_first_frame_through_a_saved_frame_pointer() {
        assert_eq!(walk(&STACK, 128), (vec![1, 2, 3, 4], WalkEnd::Complete));
    }

    #[test]
    fn the_depth_limit_a_short_copy_and_garbage_each_cut_the_stack() {
        assert_eq!(walk(&STACK, 3), (vec![1, 2, 3], WalkEnd::Cut));
        assert_eq!(walk(&STACK[..4], 128), (vec![1, 2], WalkEnd::Cut));
        assert_eq!(walk(&[0, 99], 128), (vec![1], WalkEnd::Cut));
    }
}
