//! Names a block's class: by the vtable pointer that it starts with, or by what points to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{graph::edges::Node, survey::Survey};
use crate::{spans, target::class_of};

/// How many different addresses are tried as vtables.
const MOST_VTABLES: usize = 200_000;

pub struct Classes<'a> {
    survey: &'a Survey,
    near: usize,
    known: FxHashMap<u64, Option<Arc<str>>>,
}

impl<'a> Classes<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        Self { survey, near: 0, known: FxHashMap::default() }
    }

    pub fn of(&mut self, node: Node) -> Option<Arc<str>> {
        self.by_vtable(node).or_else(|| self.survey.names.type_of(node).cloned())
    }

    fn by_vtable(&mut self, node: Node) -> Option<Arc<str>> {
        let Survey { graph, modules, .. } = self.survey;
        let (pointers, span) = (&graph.snapshot.pointers, graph.nodes.span(node));
        let vtable =
            pointers.get_near(span.start, &mut self.near).filter(|_| span.end - span.start >= 8)?;
        spans::find(modules, vtable, |module| &module.span)?;
        if !self.known.contains_key(&vtable) && self.known.len() < MOST_VTABLES {
            let name = class_of(modules, vtable, |address| pointers.get(address));
            self.known.insert(vtable, name.map(Arc::from));
        }
        self.known.get(&vtable)?.clone()
    }
}
