//! Finds the functions that pass one allocation straight back to many callers.
//!
//! It asks only the module's machine code, and not which stacks have been seen so far, so a site
//! keeps its name from one report to the next.

use std::collections::BTreeSet;

use memleak_common::RuleKind;
use rustc_hash::FxHashMap;

use crate::{
    arch::{self, RESULTS},
    model::Frame,
    target::{Calls, Elf},
};

/// With one or two callers, a function that returns a block is still the best name for it.
const MANY_CALLERS: usize = 3;
/// The most functions with few callers that are taken for one wrapper's own helpers.
const MAX_HELPERS: usize = 2;

/// A function returns what a call gave it.
#[derive(Clone, Copy, Debug)]
pub struct Passed {
    /// In this word of its result.
    word: usize,
    to_many: bool,
}

/// By the word of the call's result that holds the block.
pub type Passes = [Option<Passed>; RESULTS];

/// Holds what has been learnt of one file's code.
#[derive(Default)]
pub struct Judge {
    calls: Option<Calls>,
    /// By function and word: whether many functions call it, and whether it has many calls.
    takers: FxHashMap<(u64, usize), (bool, bool)>,
}

impl Judge {
    /// `call` is the last byte of a call.
    pub fn passes(&mut self, elf: &Elf, call: u64) -> Passes {
        let Some(function) = elf.function_at(call) else { return Passes::default() };
        let frame_pointer = elf.rule_at(call).is_some_and(|rule| !rule.is(RuleKind::Sp));
        std::array::from_fn(|from| {
            let word = arch::passes_back(elf, call + 1, from, frame_pointer)?;
            let (callers, calls) = self.takers(elf, function.start, word);
            // Inlining gathers callers into one function, but unrolling makes calls too.
            Some(Passed { word, to_many: callers || calls && is_told_the_size(elf, call) })
        })
    }

    /// Only callers that take the result count: a block may be left in a register by chance.
    fn takers(&mut self, elf: &Elf, function: u64, word: usize) -> (bool, bool) {
        *self.takers.entry((function, word)).or_insert_with(|| {
            let calls = self.calls.get_or_insert_with(|| Calls::new(elf));
            let takers =
                calls.reaching(elf, function).filter(|&call| arch::uses_result(elf, call, word));
            let (mut callers, mut count) = (BTreeSet::new(), 0);
            let is_many = takers
                .filter_map(|call| elf.function_at(call))
                .inspect(|_| count += 1)
                .any(|caller| callers.insert(caller.start) && callers.len() >= MANY_CALLERS);
            (is_many, count >= MANY_CALLERS)
        })
    }
}

/// Whether the call that ends at this byte passes no constant, so that others choose the size.
fn is_told_the_size(elf: &Elf, call: u64) -> bool {
    let calls = elf.function_at(call).and_then(|function| arch::list(elf, function));
    let mut calls = calls.into_iter().flat_map(|listing| listing.calls);
    calls.any(|it| it.bytes.end == call + 1 && it.arguments.iter().flatten().all(|&size| size <= 1))
}

/// How many of a stack's calls, from the innermost, are in wrappers. Each comes as the frame of the
/// function that holds it, and what that function does with its result.
pub fn depth<'a>(calls: impl Iterator<Item = (&'a Frame, Passes)>) -> usize {
    let (mut depth, mut word, mut helpers) = (0, 0, Vec::new());
    for (at, (frame, passes)) in calls.enumerate() {
        if helpers.iter().any(|&module| module != frame.module_index) {
            break;
        }
        match passes[word] {
            Some(Passed { to_many: true, .. }) => (depth, helpers) = (at + 1, Vec::new()),
            Some(_) if frame.is_wrapper() && helpers.is_empty() => {}
            Some(_) if !frame.is_wrapper() && helpers.len() < MAX_HELPERS => {
                helpers.push(frame.module_index)
            }
            // Unlike these, a container keeps its block.
            None if frame.returns_its_block() && helpers.is_empty() => {}
            _ => break,
        }
        word = passes[word].map_or(0, |passed| passed.word);
    }
    depth
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each call is a name, and `many` or `few` if it passes its block back. A `/` starts a module.
    fn depth_of(stack: &str) -> usize {
        let call = |(module, text): (usize, &str)| {
            let (name, callers) = text.split_once('=').unwrap_or((text, ""));
            let passed =
                (!callers.is_empty()).then_some(Passed { word: 0, to_many: callers == "many" });
            (
                Frame {
                    function: Some(name.into()),
                    module_index: Some(module as u32),
                    ..Frame::default()
                },
                [passed, None],
            )
        };
        let modules = stack.split('/').enumerate();
        let calls: Vec<_> = modules
            .flat_map(|(at, text)| text.split(' ').map(move |text| call((at, text))))
            .collect();
        depth(calls.iter().map(|(frame, passes)| (frame, *passes)))
    }

    #[test]
    fn wrappers_end_at_the_last_function_that_serves_many() {
        assert_eq!(depth_of("get=many text=many make_body=few main"), 2);
        assert_eq!(depth_of("helper=few get=many main"), 2);
        assert_eq!(depth_of("strdup/copy=many main"), 2);
    }

    #[test]
    fn a_dispatcher_is_no_wrapper_of_what_it_calls() {
        assert_eq!(depth_of("plugin=few/dispatch=many main"), 0);
        assert_eq!(depth_of("a=few b=few c=few dispatch=many main"), 0);
        assert_eq!(depth_of("keeps get=many main"), 0);
        assert_eq!(depth_of("std::map::insert find=many main"), 0);
    }
}
