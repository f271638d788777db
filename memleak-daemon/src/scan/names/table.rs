//! What each node is called.

use std::sync::Arc;

use super::routes::{NO_ROUTE, Route, Routes};
use crate::scan::graph::edges::Node;

/// Empty where no root has a type.
#[derive(Default)]
pub struct Names {
    pub(super) routes: Routes,
    /// By node: its route, and one more than the place of its type's name, or zero.
    pub(super) nodes: Vec<(u32, u32)>,
    pub(super) types: Vec<Arc<str>>,
}

impl Names {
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
