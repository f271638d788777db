//! What a scan found, as it is kept: evidence for verdicts, and figures for a report.

use crate::model::{
    Process, Site, Verdict,
    scan::{SiteScan, Summary},
};

/// What a scan found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub(super) summary: Summary,
    /// In `SiteIndex` order.
    pub(super) sites: Vec<Found>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Found {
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

    /// Adds the findings to a process whose sites are in `SiteIndex` order and have their verdicts.
    pub fn annotate(&self, process: &mut Process) {
        for (site, found) in process.sites.iter_mut().zip(&self.sites) {
            site.scan = found.scan.clone();
            site.scan.unreachable_bytes = found.scan.unreachable_bytes.min(Some(site.live_bytes));
            set_aside(site, found.stale_bytes);
        }
        process.scan.summary = Some(self.summary.clone());
        process.sum_unreachable();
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
