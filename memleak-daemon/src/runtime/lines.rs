//! Numbers the places in other languages' code, so that a stack can hold them among its addresses.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Frame, Language};

/// Past this many lines, new ones have no name.
const MOST_LINES: usize = 1 << 17;
/// Sets an index into the lines apart from any return address.
const LINE: u64 = 1 << 63;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line {
    pub language: Language,
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub number: Option<u32>,
    pub package: Option<Arc<str>>,
}

impl Line {
    pub fn unnamed(language: Language) -> Self {
        Self { language, ..Self::default() }
    }

    pub fn frame(&self) -> Frame {
        let Self { language, function, file, number, package } = self.clone();
        Frame { language, function, file, line: number, package, ..Frame::default() }
    }
}

/// It only ever grows.
#[derive(Default)]
pub struct Lines {
    all: Vec<Arc<Line>>,
    numbers: FxHashMap<Arc<Line>, u64>,
}

impl Lines {
    pub fn all(&self) -> &[Arc<Line>] {
        &self.all
    }

    /// What stands for a line in a stack.
    pub fn entry(&mut self, mut line: Line) -> u64 {
        if self.all.len() >= MOST_LINES && !self.numbers.contains_key(&line) {
            line = Line::unnamed(line.language);
        }
        LINE | *self.numbers.entry(Arc::new(line)).or_insert_with_key(|line| {
            self.all.push(line.clone());
            self.all.len() as u64 - 1
        })
    }

    /// Whether an entry of a stack is a line of Python's own, which is importing a module.
    pub fn is_an_import(&self, entry: u64) -> bool {
        let file = self.place(entry).and_then(|place| self.all[place as usize].file.as_deref());
        file.is_some_and(|it| it.starts_with("<frozen importlib"))
    }

    /// The place in [`Self::all`] of an entry of a stack, unless that is a return address.
    pub fn place(&self, entry: u64) -> Option<u64> {
        entry.checked_sub(LINE).filter(|&place| place < self.all.len() as u64)
    }
}
