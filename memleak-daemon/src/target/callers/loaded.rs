//! A module as one process has loaded it.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashMap;

use crate::{
    arch::{self, Listing, PAGE},
    spans,
    target::{
        Mapping, Module, Process, Survey, allocator, discovery::Functions, reach,
        space::AddressSpace,
    },
};

/// The most of one file's data that is searched for addresses, and the most kept of all files'.
const MOST_DATA: u64 = 16 << 20;
const MOST_SLOTS: usize = 1 << 20;

pub struct Loaded {
    pub module: Arc<Module>,
    /// What the process adds to the file's addresses.
    pub bias: u64,
    pub code: Range<u64>,
}

impl Loaded {
    /// Those that a probe would reach, by address.
    pub fn all(process: &Process, survey: &Survey) -> Vec<Self> {
        let task = process.task();
        let load = |(mapping, module): (&Mapping, &Arc<Module>)| {
            let mut biases = module.elf.biases(mapping.range.start, mapping.offset);
            let last = mapping.range.end - arch::page_size();
            let bias = biases.find(|&bias| {
                module.elf.code_offset(last.wrapping_sub(bias)) == Some(mapping.file_offset(last))
                    || last == mapping.range.start
            })?;
            let reached = reach::obstacle(&task, mapping, module).is_none();
            reached.then(|| Self { module: module.clone(), bias, code: mapping.range.clone() })
        };
        let mut all: Vec<_> = survey.opened.iter().filter_map(load).collect();
        all.sort_by_key(|it| it.code.start);
        all
    }

    /// The function that holds an address of the process's. Its addresses are the file's.
    pub fn function(&self, address: u64) -> Option<Listing> {
        let elf = &self.module.elf;
        arch::list(elf, elf.function_at(address.wrapping_sub(self.bias))?)
    }

    /// Where its `operator new` is, in each form.
    pub fn operators(&self) -> Vec<u64> {
        let mut found = Vec::new();
        Functions::new(&self.module.elf, self.module.debug.as_ref()).for_each(|name, address| {
            if name.starts_with("_Zn") && allocator::is_cpp_operator(name) {
                found.push(address.wrapping_add(self.bias));
            }
        });
        found
    }
}

/// The words of the files' data that point to their code or data, by their own addresses. A slot
/// that the loader has not yet filled is one that the program has never called through.
pub fn slots(process: &Process, all: &[Loaded]) -> FxHashMap<u64, u64> {
    let pages = |it: &Loaded| {
        let whole = |span: Range<u64>| {
            let start = span.start.wrapping_add(it.bias) % (1 << 56);
            start / PAGE * PAGE
                ..(start + MOST_DATA.min(span.end - span.start)).next_multiple_of(PAGE)
        };
        it.module.elf.data().take(2).map(whole).collect::<Vec<_>>()
    };
    let mapped = process.memory().mappings().unwrap_or_default();
    let readable = spans::merge(mapped.into_iter().filter(|it| it.readable).map(|it| it.range));
    let data = spans::merge(all.iter().flat_map(pages));
    let files = spans::merge(data.iter().cloned().chain(all.iter().map(|it| it.code.clone())));
    let mut slots = FxHashMap::default();
    for span in data.into_iter().flat_map(|span| spans::clip(&readable, span)) {
        // Once the process is gone, there is nothing to find.
        let _ = process.memory().sweep(span, &mut |start, words| {
            let words = (start..).step_by(8).zip(words.iter().copied());
            let pointers = words.filter(|&(_, word)| spans::find(&files, word, |it| it).is_some());
            let room = MOST_SLOTS - slots.len();
            slots.extend(pointers.take(room));
            Ok(())
        });
    }
    slots
}
