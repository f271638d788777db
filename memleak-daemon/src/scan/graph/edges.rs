//! The edges of a directed graph, grouped by the node that they leave.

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
        let mut starts = vec![0u32; nodes + 2];
        pairs().for_each(|(from, _)| starts[from as usize + 2] += 1);
        for place in 1..starts.len() {
            starts[place] += starts[place - 1];
        }
        let mut targets = vec![0; starts.pop().unwrap_or(0) as usize];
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

    pub fn pairs(&self) -> impl Iterator<Item = (Node, Node)> {
        (0..self.nodes() as Node).flat_map(|from| self.from(from).iter().map(move |&to| (from, to)))
    }

    /// Searches depth first, without recursion, since a list may be millions of blocks deep.
    /// `enter` gets a node and its parent, and says whether to descend; `leave` follows if so.
    pub fn search(
        &self,
        start: Node,
        mut enter: impl FnMut(Node, Node) -> bool,
        mut leave: impl FnMut(Node),
    ) {
        let mut stack = Vec::from_iter(enter(start, NONE).then_some((start, 0u32)));
        while let Some((node, done)) = stack.last_mut() {
            let (node, next) = (*node, self.from(*node).get(*done as usize));
            *done += 1;
            match next {
                Some(&next) if enter(next, node) => stack.push((next, 0)),
                Some(_) => {}
                None => {
                    stack.pop();
                    leave(node);
                }
            }
        }
    }
}
