//! What a scan found, as it is kept: evidence for verdicts, and figures for a report.

use rustc_hash::FxHashMap;

use crate::{
    model::{
        Language, Process, Site, Verdict,
        heap::Type,
        scan::{SiteScan, Summary},
    },
    verdict::{Loss, Losses},
};

/// The blocks of a size are named after a type that is this share of them.
const NEARLY_ALL: f64 = 0.8;

/// What a scan found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub(in crate::scan) summary: Summary,
    /// In `SiteIndex` order.
    pub(in crate::scan) sites: Vec<Found>,
    /// By their ids, if it took a census.
    pub(in crate::scan) types: FxHashMap<u64, Found>,
    /// Whether every block had a site.
    pub(in crate::scan) whole: bool,
}

#[derive(Clone, Debug, Default)]
pub(in crate::scan) struct Found {
    pub scan: SiteScan,
    /// The part of its loss that is from before a gap, in which it may have been freed unseen.
    pub stale_bytes: u64,
    /// Whether registers that the scan didn't see can't be holding all of it.
    pub proven: bool,
}

impl Findings {
    /// The bytes that the site at this index has lost for certain, and whether that is proven.
    pub fn loss(&self, index: usize, site: &Site) -> (u64, bool) {
        let Some(found) = self.sites.get(index) else { return (0, false) };
        let lost = found.scan.lost_bytes().saturating_sub(found.stale_bytes);
        // Some of the blocks may have been freed since.
        (lost.min(site.live_bytes), found.proven)
    }

    /// The same for each type, by its id. A whole trace has put all of that down to its sites.
    pub fn type_losses(&self) -> Losses {
        let loss = |found: &Found| Loss { bytes: found.scan.lost_bytes(), proven: found.proven };
        self.types.iter().filter(|_| !self.whole).map(|(&id, found)| (id, loss(found))).collect()
    }

    /// Adds the findings to a process whose sites are in `SiteIndex` order and have their verdicts,
    /// and which has its heap if it is to have one.
    pub fn annotate(&self, process: &mut Process) {
        for (site, found) in process.sites.iter_mut().zip(&self.sites) {
            site.scan = found.scan.clone();
            site.scan.unreachable_bytes = found.scan.unreachable_bytes.min(Some(site.live_bytes));
            set_aside(site, found.stale_bytes);
        }
        process.heap.iter_mut().flat_map(|heap| &mut heap.types).for_each(|it| self.describe(it));
        process.scan.summary = Some(self.summary.clone());
        process.sum_unreachable();
    }

    fn describe(&self, kind: &mut Type) {
        // A runtime's own references say more than its pointers do.
        let is_native = kind.language == Language::Native && kind.holders().is_empty();
        let Some(found) = self.types.get(&kind.number()).filter(|_| is_native) else { return };
        kind.scan = found.scan.clone();
        kind.scan.unreachable_bytes = found.scan.unreachable_bytes.min(Some(kind.live_bytes));
        let Some(detail) = &found.scan.detail else { return };
        let scanned = detail.held_bytes.saturating_add(found.scan.unreachable_bytes.unwrap_or(0));
        if kind.name.is_none() && detail.class_bytes as f64 >= NEARLY_ALL * scanned as f64 {
            kind.name.clone_from(&detail.class);
        }
    }
}

/// A free in a gap goes unseen, and leaves a block that looks just like a lost one. Such blocks are
/// shown as lost only at a site that leaks, and holds fewer.
fn set_aside(site: &mut Site, stale: u64) {
    let lost = site.scan.lost_bytes();
    let Some(detail) = site.scan.detail.as_mut().filter(|_| stale > 0) else { return };
    if site.verdict == Verdict::Leaking && lost > detail.held_bytes {
        return;
    }
    if stale >= lost {
        let own = detail.lost.take().map_or(0, |lost| lost.objects);
        detail.unreachable_objects = detail.unreachable_objects.saturating_sub(own);
    }
    detail.unconfirmed_bytes += stale.min(lost);
    site.scan.unreachable_bytes = site.scan.unreachable_bytes.map(|all| all - stale.min(lost));
}
