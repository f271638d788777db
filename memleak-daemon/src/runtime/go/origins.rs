//! Makes a type of each line that Go's stacks lead to.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::table::Table;
use crate::{
    heap::{Count, Shape, words::next_word},
    model::{Frame, Language, Site, heap::Stack},
    runtime::{lines::Line, memory::Paged},
    target::Family,
};

/// Further stacks are not counted. Of a type's, so many are listed, with that many frames.
const MOST_STACKS: usize = 1 << 16;
const LISTED: (usize, usize) = (4, 48);
const MOST_TYPES: usize = 4096;

struct Origin {
    returns: Arc<[u64]>,
    /// Its id, the line that answers for it, and its frames. Most are never live, and so never named.
    named: Option<(String, String, Arc<[Frame]>)>,
}

#[derive(Default)]
pub struct Origins {
    all: Vec<Origin>,
    numbers: FxHashMap<Arc<[u64]>, u64>,
}

impl Origins {
    /// `returns` has an address for each frame, inlined or not.
    pub fn number(&mut self, returns: &[u64]) -> Option<u64> {
        let returns = &returns[..returns.len().min(LISTED.1)];
        if !self.numbers.contains_key(returns) && self.all.len() < MOST_STACKS {
            self.numbers.insert(returns.into(), self.all.len() as u64);
            self.all.push(Origin { returns: returns.into(), named: None });
        }
        self.numbers.get(returns).copied()
    }

    /// `sums` has the bytes and the objects of each number. A type's name begins with `what`.
    pub fn counts(
        &mut self,
        table: &Table,
        sums: FxHashMap<u64, (f64, f64)>,
        what: &str,
    ) -> Vec<Count> {
        let mut lines = BTreeMap::<String, Vec<Stack>>::new();
        for (number, (bytes, objects)) in sums.into_iter().filter(|(_, sum)| sum.0 >= 1.0) {
            let Origin { returns, named } = &mut self.all[number as usize];
            let (id, line, frames) =
                named.get_or_insert_with(|| name(table, returns, what)).clone();
            // A goroutine's record is counted with its stack.
            if !frames.iter().take(2).any(|it| it.function.as_deref() == Some("runtime.malg")) {
                let (live_bytes, live_objects) = (bytes as u64, (objects.round() as u64).max(1));
                lines.entry(line).or_default().push(Stack { id, live_bytes, live_objects, frames });
            }
        }
        let each = |(line, mut stacks): (String, Vec<Stack>)| {
            let sum =
                |figure: fn(&Stack) -> u64| stacks.iter().map(figure).fold(0, u64::saturating_add);
            let shape = Shape::Object(Language::Go, line.into());
            let mut count = Count::of_all(
                Family::Go,
                shape,
                sum(|it| it.live_bytes),
                sum(|it| it.live_objects),
            );
            stacks.sort_by_key(|stack| (Reverse(stack.live_bytes), stack.id.clone()));
            stacks.truncate(LISTED.0);
            count.stacks = stacks;
            count
        };
        let mut counts = Vec::from_iter(lines.into_iter().map(each));
        counts.sort_by_key(|count| Reverse(count.bytes));
        counts.truncate(MOST_TYPES);
        counts
    }
}

fn name(table: &Table, returns: &[u64], what: &str) -> (String, String, Arc<[Frame]>) {
    let frame = |&pc: &u64| {
        let line = table.lines(pc.wrapping_sub(1)).and_then(|lines| lines.into_iter().next());
        line.unwrap_or(Line::unnamed(Language::Go)).frame()
    };
    let site = Site { frames: returns.iter().map(frame).collect(), ..Site::default() };
    let words = |frame: &Frame| {
        let place = frame.location().unwrap_or_default();
        format!("{what} {} ({})", frame.label(), place.rsplit('/').next().unwrap_or_default())
    };
    let id = xxh3_64(String::from_iter(site.frames.iter().map(words)).as_bytes());
    (format!("{id:016x}"), words(site.caller().unwrap_or(&Frame::default())), site.frames)
}

/// The first of the runtime's variables, by its address, that `read` makes something of.
pub fn search<T>(
    memory: &mut Paged,
    table: &Table,
    mut read: impl FnMut(&mut Paged, u64) -> Option<T>,
) -> Option<T> {
    table.zeroed.clone().into_iter().find_map(|mut rest| {
        rest.start &= !7;
        while let Some((variable, word)) = next_word(memory.pages, &mut rest, 8, u64::MAX) {
            let found = memory.pages.mapping(word).is_some().then(|| read(memory, variable));
            if let Some(found) = found.flatten() {
                return Some(found);
            }
        }
        None
    })
}
