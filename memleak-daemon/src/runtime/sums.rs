//! Sums the live objects of a collected heap by class and by path, and makes types of them.

use std::{cmp::Reverse, collections::BTreeMap};

use rustc_hash::FxHashMap;

use super::{
    holders::{Baseline, Held, choose},
    paths::{GARBAGE, NO_PATH, PathId, Paths, STACKS, Word},
};
use crate::{
    heap::{
        Count, Shape,
        runtime::{Asked, Live},
    },
    model::{
        Language,
        scan::{Holder, RootKind},
    },
    target::Family,
};

/// Past this many pairs of a class and a path, further objects have no path. The classes past that
/// many, the smallest, are one type.
const MOST_SUMS: usize = 1 << 19;
const MOST_CLASSES: usize = 4096;

#[derive(Default)]
pub struct Sums {
    objects: FxHashMap<(Word, PathId), Held>,
    /// The path to each sampled block of `malloc`'s that an object owns, by its address.
    owned: FxHashMap<u64, PathId>,
}

impl Sums {
    #[inline]
    pub fn add(&mut self, class: Word, path: PathId, bytes: u64) {
        let is_full = self.objects.len() >= MOST_SUMS && !self.objects.contains_key(&(class, path));
        self.objects
            .entry((class, if is_full { NO_PATH } else { path }))
            .or_default()
            .add(bytes, 1);
    }

    /// Takes a word of an object that may be the address of a block of its own. The collector's own
    /// record of a block has the path [`GARBAGE`], which any other replaces.
    #[inline]
    pub fn own(&mut self, asked: Asked, word: u64, path: PathId) {
        if asked.blocks.contains_key(&word) {
            self.note_owner(word, path);
        }
    }

    fn note_owner(&mut self, block: u64, path: PathId) {
        let known = self.owned.entry(block).or_insert(path);
        if *known == GARBAGE {
            *known = path;
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (of, held) in other.objects {
            self.objects.entry(of).or_default().add(held.bytes as u64, held.blocks);
        }
        other.owned.into_iter().for_each(|(block, path)| self.note_owner(block, path));
    }

    pub fn live(
        self,
        (family, language): (Family, Language),
        paths: &Paths,
        baseline: &mut Baseline,
        asked: Asked,
    ) -> Live {
        // A type's id is a hash, and so no class's number.
        let mut sums = FxHashMap::from_iter(
            self.objects.into_iter().map(|((class, path), held)| ((u64::from(class), path), held)),
        );
        for (address, path) in self.owned {
            asked
                .blocks
                .get(&address)
                .inspect(|&&(id, bytes)| sums.entry((id, path)).or_default().add(bytes, 1));
        }
        let mut by_type = BTreeMap::<u64, (Held, Vec<_>)>::new();
        for (&(kind, path), &now) in &sums {
            let (all, holders) = by_type.entry(kind).or_default();
            all.add(now.bytes as u64, now.blocks);
            holders.extend(
                (path != NO_PATH).then(|| (path, now, baseline.gain((kind, path.into()), now))),
            );
        }
        baseline.remember(sums.into_iter().map(|((kind, path), held)| ((kind, path.into()), held)));
        let listed = |(all, holders): (Held, _)| {
            let chosen = choose(holders, all.bytes as u64, |path| path == GARBAGE).into_iter();
            Vec::from_iter(chosen.map(|it| holder(paths, language, it)))
        };
        let owned = by_type.split_off(&Word::MAX.into());
        let count = |name, all: Held| {
            Count::of_all(
                family,
                Shape::Object(language, name),
                all.bytes as u64,
                all.blocks as u64,
            )
        };
        let (mut classes, mut others) = (Vec::from_iter(by_type), Held::default());
        classes.sort_by_key(|(_, (all, _))| Reverse(all.bytes));
        for (_, (all, _)) in classes.split_off(classes.len().min(MOST_CLASSES)) {
            others.add(all.bytes as u64, all.blocks);
        }
        let each = |(class, held): (u64, (Held, _))| {
            let mut count = count(paths.text(class as Word).clone(), held.0);
            count.held_by = listed(held);
            count
        };
        let others = (others.blocks > 0).then(|| count("(other classes)".into(), others));
        Live {
            types: classes.into_iter().map(each).chain(others).collect(),
            holders: owned.into_iter().map(|(id, held)| (id, listed(held))).collect(),
            not_counted: None,
        }
    }
}

fn holder(
    paths: &Paths,
    language: Language,
    (path, now, gained_bytes): (PathId, Held, Option<u64>),
) -> Holder {
    let words = paths.words(path);
    Holder {
        root: words[0].to_owned(),
        root_kind: match path {
            STACKS => RootKind::Stack,
            GARBAGE => RootKind::Garbage,
            _ => RootKind::Global,
        },
        path: Some(words.concat()),
        bytes: now.bytes as u64,
        language,
        gained_bytes,
        ..Holder::default()
    }
}
