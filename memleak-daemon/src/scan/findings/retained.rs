//! What each root and block keeps alive on its own.

use super::{
    groups::Group,
    tally::{Tally, top},
};
use crate::{
    model::scan::Retainer,
    scan::{
        cache,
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
}

impl Retained {
    pub fn new(Survey { graph, reach, .. }: &Survey) -> Self {
        let (edges, above_all) = reach.holding_edges(graph);
        let tree = dominators(&edges, above_all);
        drop(edges);
        let own = |node| graph.block(node).map(Tally::of).unwrap_or_default();
        let mut tallies = cache::table(above_all as usize + 1, |node| own(node as Node));
        for &(node, dominator) in tree.iter().rev() {
            let below = tallies[node as usize];
            tallies[dominator as usize] += below;
        }
        Self { tallies }
    }

    /// Every link of a list retains nearly all of it, so each site is listed at most once.
    pub fn largest(&self, survey: &Survey, classes: &mut Classes) -> Vec<Retainer> {
        let graph = &survey.graph;
        let bytes = |node: Node| self.tallies[node as usize].bytes;
        let (mut roots, mut largest_of_site) = (Vec::new(), vec![None; survey.sites.len()]);
        for node in 0..graph.edges.nodes() as Node {
            if graph.root(node).is_some_and(|root| root.rank != Rank::Unknown && bytes(node) > 0.0)
            {
                roots.push((node, bytes(node)));
            } else if let Some(block) = graph.block(node)
                && bytes(node) > Tally::of(block).bytes
            {
                let largest = largest_of_site[block.site as usize].get_or_insert((node, 0.0));
                if bytes(node) > largest.1 {
                    *largest = (node, bytes(node));
                }
            }
        }
        let blocks = largest_of_site.into_iter().flatten().collect();
        let largest = |nodes| top(nodes, MOST_LISTED, |bytes| *bytes);
        let mut listed: Vec<_> = [roots, blocks].into_iter().flat_map(largest).collect();
        listed.sort_by(|a, b| b.1.total_cmp(&a.1));
        let describe = |(node, _): (Node, f64)| {
            let (retained_bytes, retained_objects) = self.tallies[node as usize].rounded();
            let block = graph.block(node);
            Retainer {
                origin: Group::of(graph, node).origin(survey),
                address: block.map(|block| block.address),
                class: block.and_then(|_| classes.of(node)).map(|name| name.to_string()),
                retained_bytes,
                retained_objects,
            }
        };
        listed.into_iter().map(describe).collect()
    }
}
