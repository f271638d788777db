//! Names the C++ class of a block that starts with a vtable pointer.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Block, pointers::Pointers, survey::Survey};
use crate::{
    spans,
    target::{Image, class_of},
};

/// How many different addresses are tried as vtables.
const MOST_VTABLES: usize = 200_000;

pub struct Classes<'a> {
    modules: &'a [Image],
    pointers: &'a Pointers,
    near: usize,
    known: FxHashMap<u64, Option<Rc<str>>>,
}

impl<'a> Classes<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let pointers = &survey.graph.snapshot.pointers;
        Self { modules: &survey.modules, pointers, near: 0, known: FxHashMap::default() }
    }

    pub fn of(&mut self, block: &Block) -> Option<Rc<str>> {
        self.at(block.address, block.size)
    }

    pub fn at(&mut self, address: u64, size: u64) -> Option<Rc<str>> {
        let vtable = self.pointers.get_near(address, &mut self.near).filter(|_| size >= 8)?;
        spans::find(self.modules, vtable, |module| &module.span)?;
        if !self.known.contains_key(&vtable) && self.known.len() < MOST_VTABLES {
            let name = class_of(self.modules, vtable, |address| self.pointers.get(address));
            self.known.insert(vtable, name.map(Rc::from));
        }
        self.known.get(&vtable)?.clone()
    }
}
