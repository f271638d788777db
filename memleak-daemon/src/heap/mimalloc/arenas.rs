//! Finds the arenas of version 3. What lies in one of them, and in no page, is free.

use std::collections::BTreeMap;

use super::{map::Filed, page::SLICE};
use crate::{
    heap::pages::Pages,
    spans::{self, Span},
};

/// Where an arena points to the group that lists it with its fellows, and how long that list is.
const GROUP: u64 = 24;
const GROUP_BYTES: u64 = 8 * (8 + 160);
const MAX_SLICES: u64 = 1 << 20;
const MAX_ARENAS: usize = 1 << 10;

/// By the address of each arena's record: where it starts, and the end of its last page.
#[derive(Default)]
pub struct Arenas(BTreeMap<u64, Span>);

impl Arenas {
    pub fn note(&mut self, filed: &Filed) {
        if let Some((arena, base)) = filed.arena.filter(|_| self.0.len() < MAX_ARENAS) {
            self.0.insert(arena, base..filed.slices.end);
        }
    }

    /// The slices that can be pages, in those arenas and in their fellows that have none.
    pub fn slices(self, pages: &mut Pages) -> Vec<Span> {
        let (mut all, mut groups) = (Vec::new(), BTreeMap::new());
        for (arena, known) in self.0.into_iter().filter(|(arena, known)| known.contains(arena)) {
            if let Some(span) = slices(pages, arena, known.start).filter(|it| it.end >= known.end) {
                all.push(span);
                groups.extend(pages.word(arena + GROUP).map(|group| (group, arena - known.start)));
            }
        }
        for (group, offset) in groups {
            for slot in (group..group.saturating_add(GROUP_BYTES)).step_by(8) {
                let arena = pages.word(slot).filter(|&it| it > offset && it.is_multiple_of(SLICE));
                let fellow = arena.filter(|arena| pages.word(arena + GROUP) == Some(group));
                all.extend(fellow.and_then(|arena| slices(pages, arena, arena - offset)));
            }
        }
        spans::merge(all)
    }
}

/// The count of all its slices is followed by that of its own, at an offset that varies.
fn slices(pages: &mut Pages, arena: u64, base: u64) -> Option<Span> {
    [32, 40, 48].into_iter().find_map(|offset| {
        let (all, own) = (pages.word(arena + offset)?, pages.word(arena + offset + 8)?);
        ((1..all).contains(&own) && all <= MAX_SLICES)
            .then(|| base + own * SLICE..base + all * SLICE)
    })
}
