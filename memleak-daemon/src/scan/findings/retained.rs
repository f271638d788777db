//! What each root and block keeps alive on its own.

use super::{Group, Tally, top};
use crate::{
    model::scan::Retainer,
    scan::{
        classes::Classes,
        graph::{dominators::dominators, edges::Node, roots::Rank},
        survey::Survey,
    },
};

/// Roots listed, and as many blocks.
const MOST_LISTED: usize = 10;

pub struct Retained {
    /// By node: itself and all that it dominates.
    pub tallies: Vec<Tally>,
    /// Each reached node and its dominator, from the top down.
    tree: Vec<(Node, Node)>,
}

impl Retained {
    pub fn new(Survey { graph, reach, .. }: &Survey) -> Self {
        let (edges, above_all) = reach.holding_edges(graph);
        let tree = dominators(&edges, above_all);
        drop(edges);
        let own = |node| graph.block(node).map(Tally::of).unwrap_or_default();
        let mut tallies: Vec<_> = (0..=above_all).map(own).collect();
        for &(node, dominator) in tree.iter().rev() {
            let below = tallies[node as usize];
            tallies[dominator as usize] += below;
        }
        Self { tallies, tree }
    }

    pub fn largest(&self, survey: &Survey, classes: &mut Classes) -> Vec<Retainer> {
        let graph = &survey.graph;
        let bytes = |node: Node| self.tallies[node as usize].bytes;
        // Every link of a list retains nearly all of it, so a run of one site counts once.
        let mut site_above = vec![None; self.tallies.len()];
        let (mut roots, mut blocks) = (Vec::new(), Vec::new());
        for &(node, dominator) in &self.tree {
            let above = site_above[dominator as usize];
            site_above[node as usize] = graph.block(node).map(|block| block.site).or(above);
            if graph.root(node).is_some_and(|root| root.rank != Rank::Unknown && bytes(node) > 0.0)
            {
                roots.push((node, bytes(node)));
            } else if let Some(block) = graph.block(node)
                && above != Some(block.site)
                && bytes(node) > Tally::of(block).bytes
            {
                blocks.push((node, bytes(node)));
            }
        }
        let largest = |nodes| top(nodes, MOST_LISTED, |bytes| *bytes);
        let listed = top([roots, blocks].into_iter().flat_map(largest), usize::MAX, |bytes| *bytes);
        let describe = |(node, _): (Node, f64)| {
            let (retained_bytes, retained_objects) = self.tallies[node as usize].rounded();
            let block = graph.block(node);
            Retainer {
                origin: Group::of(graph, node).origin(survey),
                address: block.map(|block| block.address),
                class: block.and_then(|block| classes.of(block)).map(|name| name.to_string()),
                retained_bytes,
                retained_objects,
            }
        };
        listed.into_iter().map(describe).collect()
    }
}
