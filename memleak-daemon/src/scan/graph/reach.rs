//! Finds each node's shortest path from a root, taking the roots rank by rank.
//!
//! A step between blocks of one size costs nothing. Otherwise a stale pointer into the middle of a
//! long list would be nearer to most of it than its real holder is.

use super::{
    Content, Graph,
    edges::{Edges, NONE, Node},
    roots::{self, Rank},
};
use crate::{
    model::Mode,
    scan::{
        cache::{self, table},
        snapshot::Snapshot,
    },
};

/// How many wrongly cut fragments in a row a path may step across.
const STEPS_ACROSS: usize = 2;
/// glibc gives some blocks of a type this many bytes more than the others.
const SAME_SIZE: u64 = 16;

pub struct Reach {
    /// The node before each on its path. A root is its own parent.
    parent: Vec<Node>,
    /// The nodes that were reached, each after its parent.
    pub order: Vec<Node>,
    /// The search in which each node was reached, from one. No edge leads to a later one.
    wave: Vec<u8>,
    waves: u8,
    /// The steps of paths that are not pointers.
    adopted: Vec<(Node, Node)>,
}

impl Reach {
    pub fn new(graph: &Graph) -> Self {
        let count = graph.edges.nodes();
        let (parent, wave) = (table(count, |_| NONE), table(count, |_| 0));
        let order = cache::with_room(count);
        let mut reach = Self { parent, order, wave, waves: 0, adopted: Vec::new() };
        for rank in [Rank::Variable, Rank::Stack, Rank::Runtime, Rank::Weak] {
            let places = (0..graph.roots.len()).filter(|&place| graph.roots[place].rank == rank);
            reach.spread(graph, places.map(|place| (graph.root_node(place), NONE)).collect());
            // A VM's threads lead to its own records, and stale words in those to nearly any block.
            if graph.has_runtime && rank == Rank::Variable {
                reach.adopt(graph, roots::UNTRACED, |node| graph.nodes.is_untraced(node));
            }
        }
        for _ in 0..STEPS_ACROSS {
            reach.spread(graph, reach.across(graph));
        }
        // Between windows a block may be freed unseen, and its memory be another's by now.
        let stale = graph.snapshot.heap.mode == Mode::Windowed;
        let Snapshot { heap, counted, .. } = &graph.snapshot;
        let unsure =
            graph.blocks().filter(|(_, it)| stale && heap.is_stale(it) && !counted.has(it));
        let from_stale = unsure.flat_map(|(node, _)| graph.edges.from(node));
        let mut held = vec![false; if stale { count } else { 0 }];
        from_stale.for_each(|&node| held[node as usize] = true);
        reach.adopt(graph, roots::UNTRACED, |node| {
            graph.nodes.is_untraced(node) || held.get(node as usize) == Some(&true)
        });
        // A program can find its mappings by arithmetic, so none is ever called lost.
        reach.adopt(graph, roots::MAPPING, |node| {
            matches!(graph.nodes.content(node), Some(Content::Mapping(_)))
        });
        reach.adopt(graph, roots::UNKNOWN, |node| {
            graph.block(node).is_some_and(|block| graph.snapshot.is_young(block))
        });
        reach
    }

    /// `None` for a node that was not reached.
    pub fn parent(&self, node: Node) -> Option<Node> {
        Some(self.parent[node as usize]).filter(|&parent| parent != NONE)
    }

    pub fn prefetch(&self, node: Node) {
        cache::prefetch(self.parent.get(node as usize));
    }

    pub fn has(&self, node: Node) -> bool {
        self.wave[node as usize] != 0
    }

    /// Puts the unreached nodes that `chosen` picks under one of the roots that have no memory.
    pub fn adopt(&mut self, graph: &Graph, place: usize, chosen: impl Fn(Node) -> bool) {
        let root = graph.root_node(place);
        let nodes = (0..graph.nodes.count() as Node).filter(|&n| !self.has(n) && chosen(n));
        let starts = [(root, NONE)].into_iter().chain(nodes.map(|node| (node, root)));
        self.spread(graph, starts.collect());
    }

    /// The lost nodes that hang from those that `chosen` picks, and by node whether it is one.
    /// Searches from each in turn give the lost structures: a head comes before all below it.
    pub fn lost_heads(
        &self,
        graph: &Graph,
        chosen: impl Fn(Node) -> bool,
    ) -> (Vec<Node>, Vec<bool>) {
        let mut unseen: Vec<_> = (0..graph.edges.nodes() as Node).map(|n| !self.has(n)).collect();
        // The block that a search finishes last has no pointer to it, except from its own cycle.
        let mut finished = Vec::new();
        for node in (0..graph.nodes.count() as Node).filter(|&n| !self.has(n) && chosen(n)) {
            let enter = |node, _| std::mem::take(&mut unseen[node as usize]);
            graph.edges.search(node, enter, |node| finished.push(node));
        }
        finished.iter().for_each(|&node| unseen[node as usize] = true);
        finished.reverse();
        (finished, unseen)
    }

    /// An interior pointer cuts a block in two, so a fragment may belong to its neighbour.
    fn across(&self, graph: &Graph) -> Vec<(Node, Node)> {
        let is_fragment = |node| graph.nodes.content(node) == Some(Content::Fragment);
        let pairs = (1..graph.nodes.count() as Node).map(|node| (node, node - 1));
        let joined = pairs.filter(|&(high, low)| {
            self.has(high) != self.has(low)
                && is_fragment(high)
                && is_fragment(low)
                && graph.nodes.span(low).end == graph.nodes.span(high).start
        });
        let mut steps: Vec<_> = joined
            .map(|(high, low)| if self.has(low) { (high, low) } else { (low, high) })
            .collect();
        // Most blocks are held by their start, so stepping forward is the better guess.
        steps.sort_by_key(|&(node, from)| (node < from, self.wave[from as usize]));
        steps
    }

    /// Searches breadth first from `starts`, which are nodes and their parents.
    fn spread(&mut self, graph: &Graph, starts: Vec<(Node, Node)>) {
        let mut done = self.order.len();
        self.waves += 1;
        for (node, parent) in starts {
            if self.visit(node, if parent == NONE { node } else { parent }) && parent != NONE {
                self.adopted.push((parent, node));
            }
        }
        let alike = |a, b| {
            let sizes = graph.nodes.size(a).zip(graph.nodes.size(b));
            sizes.is_some_and(|(a, b)| a.abs_diff(b) <= SAME_SIZE)
        };
        let mut further = Vec::new();
        while done < self.order.len() {
            while let Some(&node) = self.order.get(done) {
                graph.edges.prefetch(&self.order[done..]);
                done += 1;
                for &next in graph.edges.from(node) {
                    match (!self.has(next)).then(|| alike(next, node)) {
                        Some(true) => _ = self.visit(next, node),
                        Some(false) => further.push((next, node)),
                        None => {}
                    }
                }
            }
            further.drain(..).for_each(|(next, node)| _ = self.visit(next, node));
        }
    }

    fn visit(&mut self, node: Node, parent: Node) -> bool {
        let fresh = !self.has(node);
        if fresh {
            (self.parent[node as usize], self.wave[node as usize]) = (parent, self.waves);
            self.order.push(node);
        }
        fresh
    }

    /// The edges that hold a node, under one more node above all roots. A passing pointer from a
    /// stack is left out where a global holds the block anyway.
    pub fn holding_edges(&self, graph: &Graph) -> (Edges, Node) {
        let top = graph.edges.nodes() as Node;
        let holds = |&(from, to): &(Node, Node)| self.wave[from as usize] == self.wave[to as usize];
        let edges = Edges::new(top as usize + 1, || {
            let roots = (graph.root_node(0)..top).map(|root| (top, root));
            graph.edges.pairs().filter(holds).chain(self.adopted.iter().copied()).chain(roots)
        });
        (edges, top)
    }
}
