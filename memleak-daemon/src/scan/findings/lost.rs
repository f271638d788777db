//! Groups the lost blocks into structures: a first block, and all that hangs from it.

use rustc_hash::FxHashMap;

use super::tally::{Tally, top};
use crate::{
    model::{
        Site, SiteIndex,
        scan::{Lost, Share},
    },
    scan::{
        graph::edges::{NONE, Node},
        survey::Survey,
    },
};

/// Sites listed as the parts of one finding.
const MOST_PARTS: usize = 8;

/// What is lost of one site.
#[derive(Clone, Default)]
pub struct Loss {
    /// Its own blocks.
    pub own: Tally,
    /// The part of those that may have been freed unseen.
    pub stale: Tally,
    /// How many recorded structures have any of its blocks.
    pub witnesses: u64,
    /// A block at which a structure begins, or else any lost one.
    pub example: Option<u64>,
    structures: f64,
    cycles: f64,
    /// What hangs in the structures that begin here, by site.
    parts: FxHashMap<SiteIndex, Tally>,
    /// Its own blocks in structures that begin elsewhere, by that site.
    under: FxHashMap<SiteIndex, Tally>,
}

pub fn by_site(survey: &Survey) -> Vec<Loss> {
    let Survey { graph, reach, sites, .. } = survey;
    let mut losses = vec![Loss::default(); sites.len()];
    let (heads, mut unseen) = reach.lost_heads(graph, |node| graph.block(node).is_some());
    let mut last_seen_in = vec![NONE; sites.len()];
    for first in heads {
        let Some(head) = graph.block(first).filter(|_| unseen[first as usize]) else { continue };
        let mut cycle = false;
        let enter = |node: Node, from: Node| {
            // An empty list's header points to itself too, which makes no cycle.
            cycle |= node == first && from != NONE && from != first;
            std::mem::take(&mut unseen[node as usize])
        };
        graph.edges.search(first, enter, |node| {
            let Some(block) = graph.block(node) else { return };
            let (tally, loss) = (Tally::of(block), &mut losses[block.site as usize]);
            loss.own += tally;
            if graph.snapshot.heap.is_stale(block) {
                loss.stale += tally;
            }
            loss.example.get_or_insert(block.address);
            let last = std::mem::replace(&mut last_seen_in[block.site as usize], first);
            loss.witnesses += u64::from(last != first);
            if block.site != head.site {
                *loss.under.entry(head.site).or_default() += tally;
            }
            *losses[head.site as usize].parts.entry(block.site).or_default() += tally;
        });
        let (loss, weight) = (&mut losses[head.site as usize], f64::from(head.weight));
        loss.structures += weight;
        loss.cycles += if cycle { weight } else { 0.0 };
        loss.example = Some(head.address);
    }
    losses
}

impl Loss {
    /// The structures that begin at the site, and the site under which most of its other blocks hang.
    pub fn describe(self, sites: &[Site]) -> (Option<Lost>, Option<Share>) {
        let shares = |tallies, most| {
            top(tallies, most, |tally: &Tally| tally.bytes).into_iter().map(|(site, tally)| {
                let (site, (bytes, objects)) =
                    (&sites[site as SiteIndex as usize], tally.rounded());
                Share { site: site.id.clone(), function: site.function(), bytes, objects }
            })
        };
        let mut whole = Tally::default();
        self.parts.values().for_each(|&part| whole += part);
        let (bytes, objects) = whole.rounded();
        let (structures, cycles) = (self.structures.round() as u64, self.cycles.round() as u64);
        let parts = shares(self.parts, MOST_PARTS).collect();
        let lost = (structures > 0).then_some(Lost { structures, cycles, bytes, objects, parts });
        (lost, shares(self.under, 1).next())
    }
}
