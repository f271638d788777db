//! Finds musl's list of records, and walks their groups by address.

use std::{iter::Peekable, vec};

use super::group::{Group, RECORD};
use crate::{
    heap::{
        pages::Pages,
        reader::{Data, Extent, NotUnderstood, Reader, Sink, State, Walked},
        words,
    },
    spans::{self, Span},
    target::Family,
};

/// An area of records starts with the allocator's secret, a link to the next, and their number.
const AREA: u64 = 4096;
const AREA_HEADER: u64 = 24;
const RECORDS: u64 = (AREA - AREA_HEADER) / RECORD;
/// They describe about 26 million groups.
const MAX_AREAS: usize = 1 << 18;
/// How far before its pointer to the first area the allocator keeps its secret, without and with
/// a field for the page size.
const SECRET_BEFORE: [u64; 2] = [56, 64];
const TRIES: usize = 4;

/// Where each copy of the allocator keeps its pointers to the first and the last area.
struct Musl(Vec<u64>);

pub fn find(pages: &mut Pages, data: &[Data]) -> Result<Option<Box<dyn Reader>>, NotUnderstood> {
    let is_head = |pages: &mut Pages, slot: u64, area: u64| {
        let secret = area.is_multiple_of(AREA).then(|| pages.word(area)).flatten();
        secret.is_some_and(|secret| {
            is_area(pages, area, secret)
                && SECRET_BEFORE.iter().any(|by| pages.word(slot.wrapping_sub(*by)) == Some(secret))
        })
    };
    let mut heads = Vec::new();
    for data in data {
        // The pointer to the last area follows, and may pass for one too.
        heads.extend(words::pointers(pages, data.span.clone(), is_head).first().map(|it| it.0));
    }
    Ok((!heads.is_empty()).then(|| Box::new(Musl(heads)) as _))
}

fn is_area(pages: &mut Pages, area: u64, secret: u64) -> bool {
    secret != 0 && pages.word(area) == Some(secret) && pages.word(area + 16) == Some(RECORDS)
}

impl Reader for Musl {
    fn family(&self) -> Family {
        Family::Musl
    }

    fn walk(&mut self, pages: &mut Pages, sink: Sink) -> Result<Walked, NotUnderstood> {
        let broken = || NotUnderstood("its list of records is damaged, or swapped out".into());
        let (mut walked, mut groups) = (Walked::default(), Vec::new());
        for &head in &self.0 {
            for area in areas(pages, head).ok_or_else(broken)? {
                walked.records.push(area..area + AREA);
                for record in (0..RECORDS).map(|nth| area + AREA_HEADER + nth * RECORD) {
                    match patiently(pages, record, |_, _| true) {
                        Ok(group) => groups.extend(group),
                        Err(bytes) => walked.unread_bytes += bytes,
                    }
                }
            }
        }
        // So that every group that has been listed lies in a mapping that is known.
        pages.remap();
        groups.sort_unstable_by_key(|group| group.start);
        let mut walk = Walk { groups: groups.into_iter().peekable(), walked, passed: 0 };
        while let Some(group) = walk.next(pages, 0..u64::MAX) {
            walk.walked.territory.push(group.span());
            walk.slots(pages, group, sink);
        }
        let Walk { mut walked, .. } = walk;
        walked.territory = spans::merge(walked.territory);
        Ok(walked)
    }
}

/// `None` unless the list reaches the area that the allocator knows as its last.
fn areas(pages: &mut Pages, head: u64) -> Option<Vec<u64>> {
    let (first, last) = (pages.word(head)?, pages.word(head + 8)?);
    pages.remap();
    let (secret, mut areas) = (pages.word(first)?, vec![first]);
    while let Some(&area) = areas.last().filter(|&&area| area != last) {
        let next = pages.word(area + 8).filter(|next| next.is_multiple_of(AREA))?;
        (areas.len() < MAX_AREAS && is_area(pages, next, secret)).then(|| areas.push(next))?;
    }
    Some(areas)
}

/// Reads a record until it makes sense and is `sound`. Fails with a guess at the bytes that it had.
fn patiently(
    pages: &mut Pages,
    record: u64,
    sound: impl Fn(&mut Pages, &Group) -> bool,
) -> Result<Option<Group>, u64> {
    let mut bytes = AREA;
    for _ in 0..TRIES {
        match Group::read(pages, record) {
            Ok(Some(group)) if !sound(pages, &group) => {
                let span = group.span();
                bytes = (span.end - span.start).min(u32::MAX.into());
                pages.renew(span);
            }
            Ok(group) => return Ok(group),
            Err(_) => {}
        }
        pages.forget(record..record + RECORD);
    }
    Err(bytes)
}

struct Walk {
    groups: Peekable<vec::IntoIter<Group>>,
    walked: Walked,
    /// All before this address has been given out.
    passed: u64,
}

impl Walk {
    /// The next sound group that starts `within` these addresses.
    fn next(&mut self, pages: &mut Pages, within: Span) -> Option<Group> {
        while let Some(listed) = self.groups.next_if(|group| group.start < within.end) {
            // Its record may have gone to another group since it was listed.
            let moved = |group: &Group| group.start != listed.start;
            let group = match listed.is_there(pages) {
                true => Ok(Some(listed)),
                false => {
                    pages.forget(listed.record..listed.record + RECORD);
                    patiently(pages, listed.record, |pages, it| moved(it) || it.is_there(pages))
                }
            };
            match group.map(|group| group.filter(|it| !moved(it))) {
                Ok(Some(group)) => {
                    let span = group.span();
                    if span.start >= within.start.max(self.passed) && span.end <= within.end {
                        return Some(group);
                    }
                    self.walked.unread_bytes += (span.end - span.start).min(u32::MAX.into());
                }
                Ok(None) => {}
                Err(bytes) => self.walked.unread_bytes += bytes,
            }
        }
        None
    }

    /// A small group lives in a slot of a larger one, which is then no block.
    fn slots(&mut self, pages: &mut Pages, group: Group, sink: Sink) {
        let mut open = vec![(group, 0)];
        while let Some((group, index)) = open.pop() {
            if index == group.slots {
                continue;
            }
            let slot = group.slot(index);
            self.passed = slot.start;
            if let Some(inner) = self.next(pages, slot.clone()) {
                open.extend([(group, index + 1), (inner, 0)]);
                continue;
            }
            open.push((group, index + 1));
            self.passed = slot.end;
            let (block, state) = match group.free >> index & 1 {
                0 => (group.block(pages, index).unwrap_or(slot), State::Used),
                _ => (slot, State::Vacant),
            };
            let (address, size) = (block.start, block.end - block.start);
            sink(pages, Extent { address, size, footprint: group.stride, state });
        }
    }
}
