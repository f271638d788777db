//! Decides what each part of the address space is: a root, a block, untraced, or nothing.

use std::collections::BTreeMap;

use super::{kinds::Area, stacks};
use crate::{
    model::{Mode, Purpose, Site, wrapper::is_allocator},
    scan::{Block, snapshot::Snapshot},
    spans::{self, Span},
    target::{Backing, Image},
};

pub struct Layout {
    /// Sorted and disjoint.
    pub areas: Vec<(Span, Area)>,
    /// The traced mappings that hold the program's own data, and so act as blocks.
    pub mappings: Vec<Block>,
    /// The traced mappings that serve as stacks or arenas instead.
    pub other_mappings: Vec<Block>,
    /// Whatever else could hold a live pointer, sorted and disjoint.
    pub untraced: Vec<Span>,
}

impl Layout {
    pub fn new(snapshot: &Snapshot, modules: &[Image], sites: &[Site]) -> Self {
        let heap = &snapshot.heap;
        let frames = |block: &Block| sites.get(block.site as usize).map_or(&[][..], |s| &s.frames);
        let is_stack =
            |block: &&Block| sites.get(block.site as usize).is_some_and(Site::maps_thread_stacks);
        let made: Vec<_> = heap.mappings.iter().filter(is_stack).map(Block::span).collect();
        let territory = snapshot.census().map_or(&[][..], |counted| &counted.territory);
        let data = modules.iter().enumerate().flat_map(|(module, Image { data, .. })| {
            data.iter().map(move |span| (span.clone(), Area::Data { module }))
        });
        let areas = paint(data.chain(stacks::areas(snapshot, modules, &made)));
        let known = spans::merge(areas.iter().map(|(span, _)| span.clone()));

        let is_arena = |mapping: &Block| {
            let maker = frames(mapping).first().and_then(|frame| frame.module.as_deref());
            let next = heap.blocks.partition_point(|block| block.span().end <= mapping.address);
            maker.is_some_and(is_allocator)
                || sites.get(mapping.site as usize).is_some_and(|it| it.purpose() == Purpose::Pages)
                || spans::clip(territory, mapping.span()).next().is_some()
                || heap.blocks.get(next).is_some_and(|block| block.address < mapping.span().end)
        };
        let own: Vec<_> = heap.mappings.iter().filter(|mapping| !is_arena(mapping)).collect();
        let is_plain = |mapping: &Block| spans::clip(&known, mapping.span()).next().is_none();
        let (mappings, other_mappings): (Vec<Block>, _) =
            heap.mappings.iter().partition(|mapping| !is_arena(mapping) && is_plain(mapping));

        let readable = snapshot.mappings.iter().filter(|mapping| mapping.readable);
        let mut untraced: Vec<_> = readable.map(|mapping| mapping.range.clone()).collect();
        if heap.whole {
            // Every block is known, so the rest of the allocator's memory is free space or its books.
            let arenas = spans::subtract(&arenas(snapshot), own.iter().map(|own| own.span()));
            untraced = spans::subtract(&untraced, arenas);
            untraced = spans::subtract(&untraced, snapshot.chunks.iter().cloned());
        }
        // In any other mode, freed memory may have been handed out again unseen.
        if heap.mode == Mode::Exact {
            untraced = spans::subtract(&untraced, heap.freed.iter().cloned());
        }
        untraced = spans::subtract(&untraced, territory.iter().cloned());
        untraced = spans::subtract(&untraced, known);
        untraced = spans::subtract(&untraced, mappings.iter().map(Block::span));
        untraced = spans::subtract(&untraced, heap.blocks.iter().map(Block::span));
        Self { areas, mappings, other_mappings, untraced }
    }

    pub fn area(&self, address: u64) -> Option<Area> {
        spans::find(&self.areas, address, |(span, _)| span).map(|(_, area)| *area)
    }
}

/// The memory of allocators other than glibc's, which take it by `sbrk` or with `MAP_NORESERVE`.
fn arenas(snapshot: &Snapshot) -> Vec<Span> {
    let foreign = snapshot.uses_other_allocator();
    let arenas = snapshot.mappings.iter().filter(|mapping| match mapping.backing {
        Backing::Heap => foreign,
        Backing::Anonymous => foreign && mapping.has_flag("nr"),
        _ => false,
    });
    arenas.map(|mapping| mapping.range.clone()).collect()
}

/// Makes the areas disjoint, giving way to the earlier ones.
fn paint(areas: impl Iterator<Item = (Span, Area)>) -> Vec<(Span, Area)> {
    let mut painted = BTreeMap::<u64, (Span, Area)>::new();
    for (span, area) in areas.filter(|(span, _)| !span.is_empty()) {
        let from = painted.range(..=span.start).next_back().map_or(0, |(start, _)| *start);
        let taken = painted.range(from..span.end).map(|(_, (taken, _))| taken.clone());
        let free = spans::subtract(&[span], taken);
        painted.extend(free.into_iter().map(|piece| (piece.start, (piece, area))));
    }
    painted.into_values().collect()
}
