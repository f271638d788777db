//! The pointer graph of one snapshot. Nothing in here touches the target.

pub mod dominators;
pub mod edges;
mod fragments;
pub mod index;
mod kinds;
mod layout;
mod nodes;
pub mod reach;
mod records;
pub mod roots;
mod stacks;

use edges::{Edges, Node};
use kinds::Area;
pub use kinds::Content;
use layout::Layout;
pub use nodes::Nodes;
use roots::{Root, Roots};

use super::{Block, snapshot::Snapshot};
use crate::{
    model::Site,
    spans::{self, Span},
    target::Image,
};

/// The nodes are the pieces of memory, by address, and after them the roots.
pub struct Graph {
    pub snapshot: Snapshot,
    pub nodes: Nodes,
    pub roots: Vec<Root>,
    pub edges: Edges,
    /// The root, the target and the address of each pointer in a root's memory, sorted.
    pub root_pointers: Vec<(Node, Node, u64)>,
    /// Traced mappings that are no nodes, as they hold a stack or an arena, with their roots.
    pub other_mappings: Vec<(Block, Node)>,
    /// Whether the untraced memory includes a collected heap.
    pub has_runtime: bool,
    /// The live parts of the threads' stacks, by address.
    stacks: Vec<Span>,
}

impl Graph {
    pub fn new(mut snapshot: Snapshot, modules: &[Image], sites: &[Site], weak: &[String]) -> Self {
        snapshot.settle();
        let layout = Layout::new(&snapshot, modules, sites);
        let nodes = Nodes::new(&snapshot, &layout);
        let mut roots = Roots::new(modules, &snapshot.threads, weak);
        let as_node = |root: usize| (nodes.count() + root) as Node;
        let (mut pairs, mut root_pointers) = (Vec::new(), Vec::new());
        let uses_slack = snapshot.census().is_some() || modules.iter().any(|it| it.asks_sizes);
        for (at, value) in nodes.prefetched(snapshot.all_pointers()) {
            let Some(to) = nodes.find(value) else { continue };
            // With no bounds for a collected heap's objects, a path through them would be made up.
            if roots.runtime.is_some() && nodes.content(to) == Some(Content::Fragment) {
                continue;
            }
            let inside = nodes.find(at);
            let header = || is_next_header(&snapshot, &nodes, to, value);
            match (inside, inside.is_none().then(|| layout.area(at)).flatten()) {
                (Some(from), _) if snapshot.heap.whole && nodes.is_untraced(from) && header() => {}
                (Some(from), _) => pairs.push((from, to)),
                (None, None) if uses_slack => {
                    pairs.extend(nodes.slack_of(&snapshot, at).map(|from| (from, to)))
                }
                (None, None | Some(Area::Dead)) => {}
                (None, Some(area)) => {
                    let mut root = roots.at(area, at, nodes.block(&snapshot, to).map(|to| to.site));
                    // An allocator's thread caches still list blocks that it has handed out.
                    let in_library_tls =
                        matches!(area, Area::Tls { .. }) && roots.list[root].start.is_none();
                    if in_library_tls && snapshot.uses_other_allocator() && nodes.is_untraced(to) {
                        root = roots::UNTRACED;
                    }
                    let arena = matches!(area, Area::Data { module } if
                        root == roots::UNTRACED || roots::is_runtime(&modules[module]));
                    if !(arena && header()) {
                        root_pointers.push((as_node(root), to, at));
                    }
                }
            }
        }
        for thread in &snapshot.threads {
            let mut root = None;
            for to in thread
                .registers
                .iter()
                .filter_map(|&value| nodes.find(value & snapshot.address_mask()))
            {
                pairs.push((as_node(*root.get_or_insert_with(|| roots.registers(thread))), to));
            }
        }
        let mut owner = |mapping: Block| {
            let top = mapping.span().end - 1;
            let root = match layout.area(top) {
                Some(Area::Tls { thread, .. }) => roots.at(Area::Stack { thread }, top, None),
                Some(area) => roots.at(area, top, None),
                None => roots::UNTRACED,
            };
            (mapping, as_node(root))
        };
        let other_mappings = layout.other_mappings.iter().map(|&mapping| owner(mapping)).collect();
        root_pointers.sort_unstable();
        let (has_runtime, roots) = (roots.runtime.is_some(), roots.list);
        let edges = Edges::new(nodes.count() + roots.len(), || {
            pairs.iter().copied().chain(root_pointers.iter().map(|&(root, to, _)| (root, to)))
        });
        let stacks = layout.areas.into_iter().filter(|it| matches!(it.1, Area::Stack { .. }));
        let stacks = stacks.map(|it| it.0).collect();
        Self { snapshot, nodes, roots, edges, root_pointers, other_mappings, has_runtime, stacks }
    }

    pub fn stack_at(&self, address: u64) -> Option<Span> {
        spans::find(&self.stacks, address, |stack| stack).cloned()
    }

    /// The traced block or mapping that a node is, if it is one.
    pub fn block(&self, node: Node) -> Option<&Block> {
        self.nodes.block(&self.snapshot, node)
    }

    pub fn blocks(&self) -> impl Iterator<Item = (Node, &Block)> {
        (0..self.nodes.count() as Node).filter_map(|node| Some((node, self.block(node)?)))
    }

    pub fn root(&self, node: Node) -> Option<&Root> {
        self.roots.get((node as usize).checked_sub(self.nodes.count())?)
    }

    pub fn root_node(&self, place: usize) -> Node {
        (self.nodes.count() + place) as Node
    }

    /// Where in a named variable its pointer to `to` lies.
    pub fn root_offset(&self, root: Node, to: Node) -> Option<u64> {
        let place = self.root_pointers.partition_point(|&pointer| pointer < (root, to, 0));
        let (.., at) = self.root_pointers.get(place).filter(|p| (p.0, p.1) == (root, to))?;
        at.checked_sub(self.root(root)?.start?)
    }
}

/// glibc's arenas point to chunk headers, which begin in the last word of the block before.
fn is_next_header(snapshot: &Snapshot, nodes: &Nodes, node: Node, value: u64) -> bool {
    let span = nodes.span(node);
    snapshot.uses_glibc()
        && value != span.start
        && value.is_multiple_of(16)
        && span.end - value <= 8
}
