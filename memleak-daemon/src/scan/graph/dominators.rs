//! Finds, for each node, the nearest one that every path to it passes.
//!
//! This is Lengauer and Tarjan's algorithm with simple path compression, which takes
//! O(edges × log nodes) on any shape. It works on the nodes' depth-first numbers.

use std::cell::Cell;

use super::edges::{Edges, NONE, Node};
use crate::scan::cache::{AHEAD, prefetch, table, with_room};

/// Each node that `root` reaches, with its immediate dominator, which is listed before it.
pub fn dominators(edges: &Edges, root: Node) -> Vec<(Node, Node)> {
    let number = table(edges.nodes(), |_| Cell::new(NONE));
    let (mut nodes, mut parent) = (with_room(edges.nodes()), with_room(edges.nodes()));
    // The edges outside the search tree.
    let (mut forward, mut backward) = (Vec::new(), Vec::new());
    let enter = |node: Node, from: Node| {
        let (to, from) =
            (number[node as usize].get(), number.get(from as usize).map_or(0, Cell::get));
        if to == NONE {
            number[node as usize].set(nodes.len() as u32);
            nodes.push(node);
            parent.push(from);
        } else if from < to {
            forward.push((to, from));
        } else {
            backward.push((to, from));
        }
        to == NONE
    };
    edges.search_ahead(root, enter, |_| {}, |node| prefetch(number.get(node as usize)));
    let count = nodes.len();
    let mut semi = table(count, |node| parent[node]);
    for (to, from) in forward {
        semi[to as usize] = semi[to as usize].min(from);
    }
    let into = Edges::new(count, || backward.iter().copied());
    drop((number, backward));

    let (ancestor, best) = (table(count, |_| NONE), table(count, |node| node as u32));
    let mut forest = Forest { ancestor, best, semi, path: Vec::new() };
    // Each node heads a list of those whose semidominator it is, linked through `dominator`.
    let (mut waiting, mut dominator) = (table(count, |_| NONE), table(count, |_| NONE));
    for node in (1..count).rev() {
        for &from in into.from(node.saturating_sub(AHEAD) as Node).iter().take(AHEAD) {
            let tables = [&forest.ancestor, &forest.best, &forest.semi];
            tables.iter().for_each(|table| prefetch(table.get(from as usize)));
        }
        for &from in into.from(node as Node) {
            let best = forest.lowest(from);
            forest.semi[node] = forest.semi[node].min(forest.semi[best]);
        }
        dominator[node] = std::mem::replace(&mut waiting[forest.semi[node] as usize], node as u32);
        forest.ancestor[node] = parent[node];
        let mut next = std::mem::replace(&mut waiting[parent[node] as usize], NONE);
        while next != NONE {
            let best = forest.lowest(next);
            let deferred = forest.semi[best] < forest.semi[next as usize];
            let found = if deferred { best as u32 } else { parent[node] };
            next = std::mem::replace(&mut dominator[next as usize], found);
        }
    }
    let settle = |node: usize| {
        if dominator[node] != forest.semi[node] {
            dominator[node] = dominator[dominator[node] as usize];
        }
        (nodes[node], nodes[dominator[node] as usize])
    };
    (1..count).map(settle).collect()
}

struct Forest {
    ancestor: Vec<u32>,
    best: Vec<u32>,
    semi: Vec<u32>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the lowest semidominator between `node` and the root of its tree.
    fn lowest(&mut self, node: u32) -> usize {
        let mut at = node as usize;
        while self.ancestor.get(self.ancestor[at] as usize).is_some_and(|&above| above != NONE) {
            self.path.push(at);
            at = self.ancestor[at] as usize;
        }
        while let Some(at) = self.path.pop() {
            let above = self.ancestor[at] as usize;
            if self.semi[self.best[above] as usize] < self.semi[self.best[at] as usize] {
                self.best[at] = self.best[above];
            }
            self.ancestor[at] = self.ancestor[above];
        }
        self.best[node as usize] as usize
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn reached_without(edges: &Edges, removed: Node) -> Vec<bool> {
        let mut seen = vec![false; edges.nodes()];
        let enter = |node, _| node != removed && !std::mem::replace(&mut seen[node as usize], true);
        edges.search(0, enter, |_| {});
        seen
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_node_dominates_what_its_removal_cuts_off(
            pairs in prop::collection::vec((0..14u32, 0..14u32), 0..40),
        ) {
            let edges = Edges::new(14, || pairs.iter().copied());
            let tree = dominators(&edges, 0);
            let above = |node: &Node| tree.iter().find(|(n, _)| n == node).map(|(_, above)| *above);
            let reached = reached_without(&edges, NONE);
            prop_assert_eq!(tree.len() + 1, reached.iter().filter(|&&seen| seen).count());
            for removed in 0..14 {
                let left = reached_without(&edges, removed);
                for &(node, _) in &tree {
                    let dominated = std::iter::successors(Some(node), above).any(|n| n == removed);
                    prop_assert_eq!(dominated, !left[node as usize]);
                }
            }
        }
    }

    #[test]
    fn a_deep_doubly_linked_list_needs_no_stack() {
        let edges = Edges::new(200_000, || (1..200_000).flat_map(|n| [(n - 1, n), (n, n - 1)]));
        assert!(dominators(&edges, 0).iter().all(|(node, above)| *above == node - 1));
    }
}
