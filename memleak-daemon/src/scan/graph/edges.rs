//! The edges of a directed graph, grouped by the node that they leave.

use crate::scan::cache::{self, AHEAD};

pub type Node = u32;

/// Stands for no node.
pub const NONE: Node = Node::MAX;

pub struct Edges {
    starts: Vec<u32>,
    targets: Vec<Node>,
}

impl Edges {
    /// `pairs` is walked twice. Each node's edges keep their order.
    pub fn new<I: Iterator<Item = (Node, Node)>>(nodes: usize, pairs: impl Fn() -> I) -> Self {
        let mut starts = cache::table(nodes + 2, |_| 0u32);
        pairs().for_each(|(from, _)| starts[from as usize + 2] += 1);
        for place in 1..starts.len() {
            starts[place] += starts[place - 1];
        }
        let mut targets = cache::table(starts.pop().unwrap_or(0) as usize, |_| 0);
        pairs().for_each(|(from, to)| {
            let next = &mut starts[from as usize + 1];
            targets[*next as usize] = to;
            *next += 1;
        });
        Self { starts, targets }
    }

    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn from(&self, node: Node) -> &[Node] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// Loads the edges of the nodes that are coming up.
    pub fn prefetch(&self, queue: &[Node]) {
        let start = |ahead| self.starts.get(*queue.get(ahead)? as usize);
        cache::prefetch(start(2 * AHEAD));
        cache::prefetch(start(AHEAD).and_then(|&start| self.targets.get(start as usize)));
    }

    pub fn pairs(&self) -> impl Iterator<Item = (Node, Node)> {
        (0..self.nodes() as Node).flat_map(|from| self.from(from).iter().map(move |&to| (from, to)))
    }

    /// Searches depth first, without recursion, since a list may be millions of blocks deep.
    /// `enter` gets a node and its parent, and says whether to descend; `leave` follows if so.
    pub fn search(
        &self,
        start: Node,
        enter: impl FnMut(Node, Node) -> bool,
        leave: impl FnMut(Node),
    ) {
        self.search_ahead(start, enter, leave, |_| {});
    }

    /// The same, telling `soon` of each node shortly before `enter` gets it.
    pub fn search_ahead(
        &self,
        start: Node,
        mut enter: impl FnMut(Node, Node) -> bool,
        mut leave: impl FnMut(Node),
        soon: impl Fn(Node),
    ) {
        let prepare = |edge: u32| {
            let next = self.targets[edge as usize];
            cache::prefetch(self.starts.get(next as usize));
            soon(next);
        };
        let frame = |node: Node| {
            let edges = self.starts[node as usize]..self.starts[node as usize + 1];
            edges.clone().take(AHEAD).for_each(prepare);
            (node, edges)
        };
        let mut stack = Vec::from_iter(enter(start, NONE).then(|| frame(start)));
        while let Some((node, left)) = stack.last_mut() {
            let node = *node;
            left.clone().nth(AHEAD).into_iter().for_each(prepare);
            match left.next().map(|edge| self.targets[edge as usize]) {
                Some(next) if enter(next, node) => stack.push(frame(next)),
                Some(_) => {}
                None => {
                    stack.pop();
                    leave(node);
                }
            }
        }
    }
}
