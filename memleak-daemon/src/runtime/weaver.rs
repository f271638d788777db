//! Puts lines in the place of the return addresses in a runtime's code.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use memleak_common::{NOTE, NOTE_MASK, Rule};
use rustc_hash::FxHashMap;

use super::{
    lines::{Line, Lines},
    memory::Direct,
};
use crate::{
    model::Language,
    target::{Module, space::AddressSpace},
};

/// A compiler puts new code where old code was, so what was read of an address is kept this long.
const KEPT: Duration = Duration::from_secs(5);
const MOST_PLACES: usize = 1 << 16;

/// A return address and, if it lies in the runtime's file, that file's address of its call.
#[derive(Clone, Copy)]
pub struct Return {
    pub pc: u64,
    pub in_file: Option<u64>,
}

/// The code that a runtime has compiled or interprets. Any other is `None`, and stays native.
pub trait Code: Send {
    fn language(&self) -> Language;

    fn rule(&mut self, memory: &mut Direct, at: Return) -> Option<Rule>;

    /// Innermost first; none for the runtime's own glue. `notes` are zeros if the walk took none.
    fn lines(&mut self, memory: &mut Direct, at: Return, notes: [u64; 2]) -> Option<Vec<Line>>;
}

/// Looks for one runtime in a file.
pub type CodeFinder = fn(&Arc<Module>) -> Option<Box<dyn Code>>;

/// A return address, and its notes.
type Noted = (u64, [u64; 2]);

pub struct Weaver {
    pub module: Arc<Module>,
    bias: u64,
    code: Box<dyn Code>,
    rules: FxHashMap<u64, Option<Rule>>,
    places: FxHashMap<Noted, Option<Box<[u64]>>>,
    since: Instant,
}

impl Weaver {
    pub fn of(finders: &[CodeFinder], module: &Arc<Module>, bias: u64) -> Option<Self> {
        let code = finders.iter().find_map(|find| find(module))?;
        let (rules, places) = Default::default();
        Some(Self { module: module.clone(), bias, code, rules, places, since: Instant::now() })
    }

    pub fn language(&self) -> Language {
        self.code.language()
    }

    pub fn rule(&mut self, space: &dyn AddressSpace, at: Return) -> Option<Rule> {
        self.expire();
        let memory = &mut Direct { space, file: &self.module.elf, bias: self.bias };
        *self.rules.entry(at.pc).or_insert_with(|| self.code.rule(memory, at))
    }

    /// `locate` knows the addresses that may be the runtime's. `learnt` hears of each rule that has
    /// been read again, since the one that the kernel has may be of older code.
    pub fn weave(
        &mut self,
        (space, lines): (&dyn AddressSpace, &mut Lines),
        mut walk: &[u64],
        locate: impl Fn(u64) -> Option<Return>,
        learnt: impl Fn(u64, Rule),
    ) -> Vec<u64> {
        self.expire();
        let mut woven = Vec::with_capacity(walk.len());
        while let Some((pc, notes)) = next_frame(&mut walk) {
            let Some(at) = locate(pc) else {
                woven.push(pc);
                continue;
            };
            if !self.places.contains_key(&(pc, notes)) {
                self.rule(space, at).inspect(|&rule| learnt(pc, rule));
                let memory = &mut Direct { space, file: &self.module.elf, bias: self.bias };
                let found = self.code.lines(memory, at, notes);
                let entries = found.map(|all| all.into_iter().map(|it| lines.entry(it)).collect());
                self.places.insert((pc, notes), entries);
            }
            woven.extend(self.places[&(pc, notes)].as_deref().unwrap_or(&[pc]));
        }
        woven
    }

    fn expire(&mut self) {
        if self.since.elapsed() > KEPT || self.places.len().max(self.rules.len()) >= MOST_PLACES {
            (self.rules, self.places) = Default::default();
            self.since = Instant::now();
        }
    }
}

fn next_frame(walk: &mut &[u64]) -> Option<Noted> {
    let pc = *walk.split_off_first()?;
    match walk.split_first_chunk() {
        Some((notes, rest)) if notes.iter().all(|note| note & NOTE_MASK == NOTE) => {
            *walk = rest;
            Some((pc, notes.map(|note| note & !NOTE_MASK)))
        }
        _ => Some((pc, [0; 2])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_come_in_pairs_after_their_frame() {
        let mut walk = &[1, 2, NOTE | 7, NOTE, 3, NOTE | 9][..];
        let frames = Vec::from_iter(std::iter::from_fn(|| next_frame(&mut walk)));
        assert_eq!(frames, [(1, [0, 0]), (2, [7, 0]), (3, [0, 0]), (NOTE | 9, [0, 0])]);
    }
}
