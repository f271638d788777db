//! Estimates what points to the nameless types, from the pointers between sampled blocks.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{census::Count, pages::Pages, shape::Shape};
use crate::{
    arch::PAGE,
    model::heap::Referrer,
    spans::{self, Span},
    target::{Image, demangle},
};

/// How much is read of all sampled blocks, each counting as a page at least; and of one.
const BLOCK_BUDGET: u64 = 48 << 20;
const MOST_OF_A_BLOCK: u64 = 256 << 10;
/// How much is read of all files' variables, the program's first.
const DATA_BUDGET: u64 = 8 << 20;
/// How many pairs of a type and a place that points to it are counted.
const MOST_LINKS: usize = 1 << 16;
/// Pointers further into a block are more likely in an array than in a field.
const LAST_FIELD: u64 = 4096;
/// An estimate needs this many pointers, and a referrer this share of the type.
const LEAST_POINTERS: u32 = 3;
const LEAST_SHARE: f64 = 0.05;
const MOST_REFERRERS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Source {
    Type(usize),
    /// A file's place among the images, and a variable's address, if it has a name.
    Global(usize, Option<u64>),
}

#[derive(Clone, Copy, Default)]
struct Link {
    pointers: u32,
    /// What they point to, as it is and scaled up for the sampling.
    seen_bytes: u64,
    bytes: f64,
    /// The offset of most of them, if there is one, and its lead in the vote that finds it.
    offset: (u64, u32),
}

struct Links {
    /// The sampled nameless blocks by address: their type, footprint and weight.
    targets: FxHashMap<u64, (usize, u64, f64)>,
    found: FxHashMap<(usize, Source), Link>,
}

pub fn find(types: &mut [Count], pages: &mut Pages, images: &[Image]) {
    let nameless = types.iter().enumerate().filter(|(_, it)| matches!(it.shape, Shape::Size(_)));
    let targets = nameless.flat_map(|(kind, Count { sample, .. })| {
        sample.blocks.iter().map(move |it| (it.address, (kind, it.footprint, sample.weight())))
    });
    let mut links = Links { targets: targets.collect(), found: FxHashMap::default() };
    links.read_globals(pages, images);
    links.read_blocks(pages, types);

    let mut found: Vec<_> = links.found.into_iter().collect();
    found.sort_by_key(|&(key, link)| (Reverse(link.bytes as u64), key));
    for ((kind, source), link) in found {
        let whole = types[kind].bytes.max(1) as f64;
        let bytes =
            if link.pointers < LEAST_POINTERS { link.seen_bytes as f64 } else { link.bytes };
        if bytes >= LEAST_SHARE * whole && types[kind].pointed_from.len() < MOST_REFERRERS {
            let referrer = describe(source, link, types, images);
            types[kind].pointed_from.push(Referrer { share: (bytes / whole).min(1.0), ..referrer });
        }
    }
    // A list's own links say less than what else points to it.
    for count in types {
        let own = Some(count.key());
        let worth = |it: &Referrer| it.share * if it.type_id == own { 0.5 } else { 1.0 };
        count.pointed_from.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    }
}

fn describe(source: Source, link: Link, types: &[Count], images: &[Image]) -> Referrer {
    let offset = (2 * link.offset.1 > link.pointers).then_some(link.offset.0);
    let (name, type_id, offset) = match source {
        Source::Type(kind) => {
            let offset = offset.filter(|&offset| offset < LAST_FIELD);
            (types[kind].describe().title(), Some(types[kind].key()), offset)
        }
        Source::Global(image, variable) => {
            let Image { name, variables, .. } = &images[image];
            match variable.and_then(|at| spans::find(variables, at, |symbol| &symbol.span)) {
                Some(symbol) => (demangle(&symbol.name), None, offset),
                None => (format!("data of {name}"), None, None),
            }
        }
    };
    Referrer { name, type_id, offset, share: 0.0 }
}

impl Links {
    fn read_globals(&mut self, pages: &mut Pages, images: &[Image]) {
        let mut images: Vec<_> = images.iter().enumerate().collect();
        images.sort_by_key(|(_, image)| !image.is_program);
        let mut left = DATA_BUDGET;
        for (index, image) in images {
            for span in &image.data {
                let length = (span.end - span.start).min(left / 2);
                left -= length;
                self.read(pages, span.start..span.start + length, 1.0, |at| {
                    let variable = spans::find(&image.variables, at, |symbol| &symbol.span);
                    let start = variable.map(|symbol| symbol.span.start);
                    (Source::Global(index, start), at - start.unwrap_or(at))
                });
            }
        }
    }

    /// Each type gets an even part of what the types with less to read have left.
    fn read_blocks(&mut self, pages: &mut Pages, types: &[Count]) {
        let cost = |size: u64| size.clamp(PAGE, MOST_OF_A_BLOCK);
        let need = |count: &Count| count.sample.blocks.iter().map(|it| cost(it.size)).sum::<u64>();
        let mut needs: Vec<_> = types.iter().map(need).zip(0..).collect();
        needs.sort_unstable();
        let (mut left, mut chosen) = (BLOCK_BUDGET, Vec::new());
        for (done, &(need, kind)) in needs.iter().enumerate() {
            let part = need.min(left / (needs.len() - done) as u64);
            left -= part;
            let step = need.div_ceil(part.max(1)).max(1);
            let sample = &types[kind].sample;
            let weight = sample.weight() * step as f64;
            chosen.extend(sample.blocks.iter().step_by(step as usize).map(|it| (it, kind, weight)));
        }
        chosen.sort_unstable_by_key(|(block, ..)| block.address);
        for (block, kind, weight) in chosen {
            let (start, length) = (block.address, block.size.min(MOST_OF_A_BLOCK));
            // The unused end of an array holds no pointers, so only the part in memory is scaled to.
            let resident = match block.size > length {
                true => pages.resident_bytes(start..start.saturating_add(block.size)).max(length),
                false => length,
            };
            let weight = weight * resident as f64 / length.max(1) as f64;
            let span = start..start.saturating_add(length);
            self.read(pages, span, weight, |at| (Source::Type(kind), at - start));
        }
    }

    /// `place` gives the source and the offset in it of a pointer's own address.
    fn read(
        &mut self,
        pages: &mut Pages,
        span: Span,
        weight: f64,
        place: impl Fn(u64) -> (Source, u64),
    ) {
        let mut at = span.start.saturating_add(7) / 8 * 8;
        while at < span.end {
            let words = pages.rest_of_page(at).unwrap_or_default().as_chunks().0;
            for (at, word) in (at..span.end).step_by(8).zip(words) {
                let word = u64::from_le_bytes(*word);
                // A string or an empty list may point into itself.
                let target = self.targets.get(&word).filter(|_| word != span.start);
                let Some(&(kind, bytes, scale)) = target else { continue };
                let (source, offset) = place(at);
                if self.found.len() < MOST_LINKS || self.found.contains_key(&(kind, source)) {
                    self.found.entry((kind, source)).or_default().add(
                        offset,
                        bytes,
                        weight * scale,
                    );
                }
            }
            at = (at | (PAGE - 1)).saturating_add(1);
        }
    }
}

impl Link {
    fn add(&mut self, offset: u64, bytes: u64, weight: f64) {
        self.pointers += 1;
        self.seen_bytes = self.seen_bytes.saturating_add(bytes);
        self.bytes += bytes as f64 * weight;
        self.offset = match self.offset {
            (usual, lead) if usual == offset || lead == 0 => (offset, lead + 1),
            (usual, lead) => (usual, lead - 1),
        };
    }
}
