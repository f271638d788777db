//! Carries the types of variables along their pointers, which names the fields on a path, and the
//! blocks at its end.

mod carry;
mod frames;
mod routes;

use std::sync::Arc;

pub use routes::{NO_ROUTE, Route};

use super::graph::{Graph, edges::Node, reach::Reach};
use crate::{
    dwarf::{Shelf, Types},
    target::Image,
};

/// Empty where no root has a type.
#[derive(Default)]
pub struct Names {
    routes: routes::Routes,
    /// By node: its route, and one more than the place of its type's name, or zero.
    nodes: Vec<(u32, u32)>,
    types: Vec<Arc<str>>,
}

impl Names {
    pub fn find(graph: &Graph, reach: &Reach, modules: &[Image]) -> Self {
        let shelf = Shelf::new(modules);
        carry::from_roots(graph, reach, modules, &Types::new(&shelf))
    }

    /// The same number for the nodes that are reached by the same fields.
    pub fn route_of(&self, node: Node) -> u32 {
        self.nodes.get(node as usize).map_or(NO_ROUTE, |it| it.0)
    }

    pub fn route(&self, node: Node) -> Option<Route> {
        self.routes.spell(self.route_of(node))
    }

    pub fn type_of(&self, node: Node) -> Option<&Arc<str>> {
        self.types.get(self.nodes.get(node as usize)?.1.checked_sub(1)? as usize)
    }
}
