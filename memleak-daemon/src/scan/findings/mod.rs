//! Condenses a pointer graph into what a report says of each site.

mod annotate;
mod fields;
pub(super) mod groups;
pub(super) mod limits;
mod lost;
pub(super) mod paths;
pub(super) mod retained;
pub(super) mod tally;

use std::{sync::Arc, thread};

pub use annotate::Findings;
use annotate::Found;
use paths::{Held, Paths};
use retained::Retained;
use rustc_hash::FxHashMap;
use tally::{Tally, top};

use super::{classes::Classes, survey::Survey};
use crate::model::scan::{Class, Detail, Referrer, SiteScan, Summary, TargetState};

const MOST_CLASSES: usize = 100;
const MOST_REFERRERS: usize = 8;

impl Findings {
    pub(super) fn new(survey: &Survey, weak: &[String]) -> Self {
        // Dominators take as long as all the rest.
        let (mut findings, largest) = thread::scope(|scope| {
            let largest = || Retained::new(survey).largest(survey, &mut Classes::new(survey));
            let helper = thread::Builder::new().spawn_scoped(scope, largest);
            let findings = Self::by_site(survey, weak);
            (findings, helper.ok().and_then(|helper| helper.join().ok()).unwrap_or_else(largest))
        });
        findings.summary.largest_holders = largest;
        findings
    }

    /// The findings of a survey whose sites are the census's types, by their ids.
    pub(super) fn take_as_types(&mut self, survey: &Survey) -> FxHashMap<u64, Found> {
        survey
            .graph
            .snapshot
            .counted
            .types
            .iter()
            .map(|count| count.id)
            .zip(self.sites.drain(..))
            .collect()
    }

    pub(super) fn by_site(survey: &Survey, weak: &[String]) -> Self {
        let (graph, mut classes) = (&survey.graph, Classes::new(survey));
        let mut details = vec![Detail::default(); survey.sites.len()];
        let by_class = classify(survey, &mut classes, &mut details);
        add_referrers(survey, &mut details);
        for block in survey.unconfirmed.iter().filter_map(|&node| graph.block(node)) {
            details[block.site as usize].unconfirmed_bytes += Tally::of(block).rounded().0;
        }
        let held = Paths::new(survey).by_site().into_iter().zip(lost::by_site(survey));
        let sites = held.zip(details).map(|((held, loss), mut detail)| {
            let Held { largest: held_by, weak, bytes, roots } = held;
            (detail.held_bytes, detail.roots) = (bytes, roots);
            let (mut unreachable, stale_bytes) = (loss.own, loss.stale.rounded().0);
            let proven =
                survey.state != TargetState::Running || loss.witnesses > survey.unseen_holders();
            unreachable += weak;
            let (bytes, objects) = unreachable.rounded();
            (detail.unreachable_objects, detail.weakly_held_bytes) = (objects, weak.rounded().0);
            detail.example_address = loss.example.or(detail.example_address);
            (detail.lost, detail.lost_with) = loss.describe(&survey.sites);
            let (held_by, detail) = (Some(held_by), Some(detail));
            let scan = SiteScan { unreachable_bytes: Some(bytes), held_by, detail };
            Found { scan, stale_bytes, proven }
        });
        let (sites, heap): (Vec<_>, _) = (sites.collect(), &graph.snapshot.heap);
        let details = sites.iter().filter_map(|site| site.scan.detail.as_ref());
        let summary = Summary {
            target: survey.state,
            at_seconds: heap.now as f64 / 1e9,
            paused_seconds: survey.paused.map(|paused| paused.as_secs_f64()),
            passes: survey.passes,
            read_bytes: graph.snapshot.read_bytes,
            swapped_bytes: graph.snapshot.swapped_bytes(),
            blocks: (heap.blocks.len() + heap.mappings.len()) as u64,
            weak: weak.to_vec(),
            weakly_held_bytes: details.map(|detail| detail.weakly_held_bytes).sum(),
            classes: by_class,
            ..Summary::default()
        };
        Self { summary, sites, types: FxHashMap::default(), whole: heap.whole }
    }
}

/// Gives each site its class and an example block, and returns the totals by class.
fn classify(survey: &Survey, classes: &mut Classes, details: &mut [Detail]) -> Vec<Class> {
    let mut by_site = vec![FxHashMap::<Arc<str>, Tally>::default(); details.len()];
    for (node, block) in survey.graph.blocks() {
        details[block.site as usize].example_address.get_or_insert(block.address);
        if let Some(class) = classes.of(node) {
            *by_site[block.site as usize].entry(class).or_default() += Tally::of(block);
        }
    }
    let mut totals = FxHashMap::<Arc<str>, Tally>::default();
    for (detail, classes) in details.iter_mut().zip(by_site) {
        for (class, tally) in top(classes, usize::MAX, |tally| tally.bytes) {
            if detail.class.is_none() {
                (detail.class, detail.class_bytes) = (Some(class.to_string()), tally.rounded().0);
            }
            *totals.entry(class).or_default() += tally;
        }
    }
    let class = |(name, tally): (Arc<str>, Tally)| {
        let (live_bytes, live_objects) = tally.rounded();
        Class { name: name.to_string(), live_bytes, live_objects }
    };
    top(totals, MOST_CLASSES, |tally| tally.bytes).into_iter().map(class).collect()
}

fn add_referrers(survey: &Survey, details: &mut [Detail]) {
    for ((from, to), pointers) in top(groups::links(&survey.graph), usize::MAX, |&n| n as f64) {
        let referrers = &mut details[to as usize].pointed_from;
        if referrers.len() < MOST_REFERRERS {
            referrers.push(Referrer { origin: from.origin(survey), pointers });
        }
    }
}
