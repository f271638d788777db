//! The ways from a root to an object, and their words: `billing.UNSENT[...]`.
//!
//! Only names from the program's code are shown. A dict's keys are its users' data.

use std::num::NonZeroU32;

use memleak_common::mix;
use rustc_hash::FxHashMap;

use crate::{
    model::{
        Language,
        scan::{Holder, RootKind},
    },
    runtime::{
        memory::{Memory, Paged},
        python::{build::Interpreter, classes::Classes, objects::LONGEST_NAME},
    },
    spans,
};

/// Past either limit, a block has the path of what holds it.
const MOST_PATHS: usize = 1 << 20;
const LONGEST: u8 = 16;
/// A step that repeats one of this many before it leads back there, as in a list or a tree.
const LOOP: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Way {
    /// To a part of the same object; and to the dict of its attributes.
    Same,
    Namespace,
    Item,
    Cache,
    Defaults,
    /// These have the address of a `str`. A key is a name only in a namespace.
    Key,
    Attribute,
    Closure,
    Local,
    /// With the address of a C string.
    Member,
    /// The roots. A module and a running function have their names; a file, its address; and a
    /// leak, the class of the object that nothing refers to.
    Module,
    Running,
    File,
    Leak,
    Garbage,
    Uncollected,
}

/// A way and its address, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step(u64);

impl Step {
    pub const SAME: Self = Self::new(Way::Same, 0);
    pub const NAMESPACE: Self = Self::new(Way::Namespace, 0);
    pub const ITEM: Self = Self::new(Way::Item, 0);

    pub const fn new(way: Way, address: u64) -> Self {
        Self(address << 8 | way as u64)
    }

    fn is(self, way: Way) -> bool {
        self.0 as u8 == way as u8
    }

    fn address(self) -> u64 {
        self.0 >> 8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(NonZeroU32);

struct Path {
    parent: Option<PathId>,
    step: Step,
    length: u8,
    /// The same in every walk, as names stay where they are.
    hash: u64,
}

#[derive(Default)]
pub struct Paths {
    all: Vec<Path>,
    ids: FxHashMap<(Option<PathId>, Step), PathId>,
}

impl Paths {
    fn get(&self, path: PathId) -> &Path {
        &self.all[path.0.get() as usize - 1]
    }

    /// From the path itself up to its root.
    fn ancestry(&self, path: PathId) -> impl Iterator<Item = PathId> {
        std::iter::successors(Some(path), |&it| self.get(it).parent)
    }

    pub fn hash(&self, path: PathId) -> u64 {
        self.get(path).hash
    }

    pub fn is_garbage(&self, path: PathId) -> bool {
        self.get(path).step.is(Way::Garbage)
    }

    pub fn root(&mut self, way: Way, address: u64) -> PathId {
        self.intern(None, Step::new(way, address))
    }

    /// `in_namespace` says that the step is from a dict of attributes.
    pub fn extend(&mut self, from: PathId, step: Step, in_namespace: bool) -> PathId {
        let step = match (step.is(Way::Key), in_namespace) {
            (true, true) => Step::new(Way::Attribute, step.address()),
            (true, false) => Step::ITEM,
            _ => step,
        };
        let Path { step: last, length, .. } = *self.get(from);
        let is_end = last.is(Way::Garbage) || last.is(Way::Uncollected) || length == LONGEST;
        if step == Step::SAME || step == Step::NAMESPACE || is_end {
            return from;
        }
        if let Some(&known) = self.ids.get(&(Some(from), step)) {
            return known;
        }
        let mut near = self.ancestry(from).take(LOOP);
        let repeats = match step == Step::ITEM {
            true => near.all(|it| self.get(it).step == step).then_some(from),
            false => near.find(|&it| self.get(it).step == step),
        };
        drop(near);
        match repeats {
            None if self.all.len() < MOST_PATHS => self.intern(Some(from), step),
            _ => repeats.unwrap_or(from),
        }
    }

    fn intern(&mut self, parent: Option<PathId>, step: Step) -> PathId {
        let (length, hash) = parent.map_or((0, 0), |it| (self.get(it).length + 1, self.hash(it)));
        *self.ids.entry((parent, step)).or_insert_with(|| {
            self.all.push(Path { parent, step, length, hash: mix(hash.rotate_left(23) ^ step.0) });
            PathId(NonZeroU32::MIN.saturating_add(self.all.len() as u32 - 1))
        })
    }

    pub fn describe(
        &self,
        memory: &mut Paged,
        interpreter: &Interpreter,
        classes: &Classes,
        path: PathId,
        (bytes, gained_bytes): (u64, Option<u64>),
    ) -> Holder {
        let mut steps: Vec<_> = self.ancestry(path).map(|it| self.get(it).step).collect();
        steps.reverse();
        let words = Vec::from_iter(steps.iter().map(|&it| word(memory, interpreter, classes, it)));
        let kinds = [
            (Way::Running, RootKind::Stack),
            (Way::Leak, RootKind::ReferenceLeak),
            (Way::Garbage, RootKind::Garbage),
            (Way::Uncollected, RootKind::Uncollected),
        ];
        let kind = kinds.iter().find(|(way, _)| steps[0].is(*way)).map(|it| it.1);
        let has_variable = steps[0].is(Way::Module) || steps[0].is(Way::Running);
        Holder {
            root: words[..words.len().min(1 + usize::from(has_variable))].concat(),
            root_kind: kind.unwrap_or(RootKind::Global),
            path: Some(words.concat()),
            language: Language::Python,
            bytes,
            gained_bytes,
            ..Holder::default()
        }
    }
}

fn word(memory: &mut Paged, interpreter: &Interpreter, classes: &Classes, step: Step) -> String {
    let address = step.address();
    let fixed = [
        (Way::Item, "[...]"),
        (Way::Cache, ".<lru_cache>"),
        (Way::Defaults, ".__defaults__"),
        (Way::Garbage, "cycles"),
        (Way::Uncollected, "cycles"),
    ];
    let before = [
        (Way::Attribute, "."),
        (Way::Member, "."),
        (Way::Closure, ".<closure>."),
        (Way::Local, ".<locals>."),
    ];
    let of = |all: &[(Way, &'static str)]| all.iter().find(|it| step.is(it.0)).map(|it| it.1);
    let name = if step.is(Way::Member) {
        memory.c_text(address, LONGEST_NAME as usize)
    } else if step.is(Way::File) {
        let image = spans::find(memory.images, address, |image| &image.span);
        image.map(|image| format!("<C variables of {}>", image.name))
    } else if step.is(Way::Leak) {
        classes.get(address).map(|class| class.name.to_string())
    } else {
        of(&fixed).map(str::to_owned).or_else(|| interpreter.layout.name(memory, address))
    };
    format!("{}{}", of(&before).unwrap_or_default(), name.as_deref().unwrap_or("?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linked_list_has_one_path_and_a_key_is_a_name_only_in_a_namespace() {
        let (mut paths, next) = (Paths::default(), Step::new(Way::Attribute, 64));
        let module = paths.root(Way::Module, 32);
        let first = paths.extend(module, Step::new(Way::Key, 64), true);
        assert_eq!((0..100).fold(first, |from, _| paths.extend(from, next, false)), first);
        let items = [48, 80].map(|key| paths.extend(first, Step::new(Way::Key, key), false));
        assert_eq!(items, [paths.extend(first, Step::ITEM, false); 2]);
        let nested = (0..100).fold(first, |from, _| paths.extend(from, Step::ITEM, false));
        assert_eq!(paths.ancestry(nested).count(), 2 + LOOP);
    }
}
