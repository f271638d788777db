//! Divides a process's anonymous memory among a runtime's categories.

use crate::{
    arch::PAGE,
    heap::pages::Pages,
    model::runtime::{Area, Use},
    spans::{self, Span},
    target::{ARENA, Backing, Image},
};

/// The most that is taken for a stack's guard.
const GUARD: u64 = 4 * PAGE;
/// How far below the top of its stack a thread's record is looked for.
const RECORD_DEPTH: u64 = 2 * PAGE;

pub struct Division<'a, 'b> {
    pages: &'a mut Pages<'b>,
    /// What no category has claimed yet, and all that allows access.
    pub left: Vec<Span>,
    pub accessible: Vec<Span>,
    areas: Vec<Area>,
}

impl<'a, 'b> Division<'a, 'b> {
    pub fn new(pages: &'a mut Pages<'b>, images: &[Image]) -> Self {
        let all = pages.mappings().iter();
        let accessible =
            spans::merge(all.clone().filter(|it| it.readable).map(|it| it.range.clone()));
        let own = all.filter(|it| !matches!(it.backing, Backing::File | Backing::Kernel));
        let files =
            images.iter().map(|image| image.span.start..image.span.end.next_multiple_of(PAGE));
        let left = spans::subtract(&spans::merge(own.map(|it| it.range.clone())), files);
        Self { pages, left, accessible, areas: Vec::new() }
    }

    /// Takes what is still left of these.
    pub fn claim(&mut self, category: Use, wanted: impl IntoIterator<Item = Span>) {
        let wanted = spans::merge(wanted);
        let taken =
            Vec::from_iter(wanted.iter().flat_map(|it| spans::clip(&self.left, it.clone())));
        self.left = spans::subtract(&self.left, wanted);
        let mut area = Area { category, ..Area::default() };
        for span in taken {
            area.reserved_bytes += span.end - span.start;
            for part in spans::clip(&self.accessible, span) {
                area.committed_bytes += part.end - part.start;
                area.resident_bytes += self.pages.resident_bytes(part);
            }
        }
        self.areas.push(area);
    }

    /// `known` are stacks that the runtime lists. Any other has its thread's record at its top.
    pub fn claim_stacks(&mut self, known: Vec<Span>) {
        let mut stacks = known;
        for place in 0..self.pages.mappings().len() {
            let mapping = &self.pages.mappings()[place];
            let below = place.checked_sub(1).map(|below| &self.pages.mappings()[below]);
            let guard = below.filter(|it| !it.accessible() && it.range.end == mapping.range.start);
            let stack =
                mapping.range.start - guard.map_or(0, |it| it.size().min(GUARD))..mapping.range.end;
            let (backing, writable) = (mapping.backing, mapping.writable);
            let mut records = (stack.end.saturating_sub(RECORD_DEPTH)..stack.end).step_by(16);
            // It begins with two pointers to itself or, on arm64, has them in its empty list of mutexes.
            let is_record = |at: u64| {
                let mut points = |from| self.pages.word(from) == Some(at);
                points(at) && (points(at + 16) || points(at.wrapping_sub(8)))
            };
            if backing == Backing::Stack
                || backing == Backing::Anonymous && writable && records.any(is_record)
            {
                stacks.push(stack);
            }
        }
        self.claim(Use::Threads, stacks);
    }

    /// `buffers` are the bytes in it that the runtime's objects hold as such.
    pub fn claim_malloc(&mut self, territory: &[Span], buffers: Option<u64>) {
        // glibc has reserved the rest of each arena, whose third word is the size that is in use.
        let whole = |span: &Span| {
            let last = span.end.saturating_sub(1) / ARENA * ARENA;
            let size = span.contains(&last).then(|| self.pages.word(last + 16)).flatten();
            let is_arena = size.is_some_and(|it| (1..=ARENA).contains(&it) && it % PAGE == 0);
            let end = if is_arena { last + ARENA } else { span.end.next_multiple_of(PAGE) };
            span.start / PAGE * PAGE..end
        };
        let tails =
            spans::subtract(&spans::merge(territory.iter().map(whole)), self.accessible.clone());
        self.claim(Use::Malloc, territory.iter().cloned().chain(tails));
        let Some((bytes, all)) = buffers.zip(self.areas.pop_if(|_| buffers.is_some())) else {
            return;
        };
        let part = all.map(Use::Buffers, |whole| whole.min(bytes));
        self.areas.extend([part, all.map(Use::Malloc, |whole| whole.saturating_sub(bytes))]);
    }

    /// Gives all the rest to one category.
    pub fn finish(mut self, rest: Use) -> Vec<Area> {
        self.claim(rest, self.left.clone());
        self.areas.sort_by_key(|area| area.category);
        self.areas
    }
}

/// For a runtime whose heap is all that it has mapped besides stacks.
pub fn by_elimination(
    pages: &mut Pages,
    images: &[Image],
    territory: &[Span],
    buffers: Option<u64>,
) -> Vec<Area> {
    let mut division = Division::new(pages, images);
    division.claim_malloc(territory, buffers);
    division.claim_stacks(Vec::new());
    division.finish(Use::Heap)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::space::Bytes;

    #[test]
    fn no_byte_is_in_two_categories() {
        let mut space = Bytes::new(
            "100000-200000 rw-p 00000000 00:00 0\n200000-400000 ---p 00000000 00:00 0\n\
             400000-500000 rw-p 00000000 00:00 0\n3ff0000-4010000 rw-p 00000000 00:00 0\n\
             4010000-8000000 ---p 00000000 00:00 0",
        );
        space.write(0x10_0000, &[1]);
        space.write(0x4f_f6c0, &[0x4f_f6c0, 0, 0x4f_f6c0]);
        space.write(0x400_0010, &[0x1_0000]);
        space.write(0x400_1000, &[1]);
        // A block that was mapped on its own lies right before the arena.
        let territory = Vec::from_iter(Some(0x3ff_0000..0x401_0000));
        let areas = by_elimination(&mut Pages::new(&space).unwrap(), &[], &territory, Some(1024));
        let kib = |it: &Area| {
            (
                it.category,
                [it.reserved_bytes, it.committed_bytes, it.resident_bytes].map(|it| it >> 10),
            )
        };
        let expected = [
            (Use::Heap, [3072 - 16, 1024, 4]),
            (Use::Threads, [1024 + 16, 1024, 4]),
            (Use::Buffers, [1; 3]),
            (Use::Malloc, [65_535 + 64, 127, 7]),
        ];
        assert_eq!(Vec::from_iter(areas.iter().map(kib)), expected);
    }
}
