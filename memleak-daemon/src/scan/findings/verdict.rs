//! Adds a scan's findings to a report, and lets proven loss raise verdicts.

use super::Findings;
use crate::{
    model::{Mode, Process, Site, Verdict, scan::TargetState},
    units,
};

impl Findings {
    /// Adds the findings to a process whose sites are in `SiteIndex` order and have their verdicts.
    pub fn annotate(&self, process: &mut Process) {
        let Some(summary) = &self.summary else { return };
        for (site, (found, witnesses)) in process.sites.iter_mut().zip(&self.sites) {
            site.scan = found.clone();
            // Some of the blocks may have been freed since.
            site.scan.unreachable_bytes = found.unreachable_bytes.min(Some(site.live_bytes));
            if self.mode == Mode::Windowed {
                doubt(site);
            } else {
                strengthen(
                    site,
                    summary.target != TargetState::Running || *witnesses > self.registers,
                );
            }
        }
        process.scan.summary = Some(summary.clone());
        process.sum_unreachable();
    }
}

fn strengthen(site: &mut Site, proven: bool) {
    let verdict = if proven { Verdict::Leaking } else { Verdict::Suspect };
    if site.scan.lost_bytes() == 0 {
        return;
    }
    let found = format!("a scan found no path to {}", units::bytes(site.scan.lost_bytes() as f64));
    if verdict < site.verdict {
        site.verdict = verdict;
        site.trend.reason =
            if proven { found } else { format!("{found}, unless a register holds it") };
    } else {
        site.trend.reason = format!("{}; {found}", site.trend.reason);
    }
}

/// Between windows a free goes unseen, and leaves a block that looks just like a lost one.
fn doubt(site: &mut Site) {
    let lost = site.scan.lost_bytes();
    let held = site.scan.detail.as_ref().map_or(0, |detail| detail.held_bytes);
    let stands = site.verdict == Verdict::Leaking && lost > held;
    if let Some(detail) = site.scan.detail.as_mut().filter(|_| !stands) {
        let own = detail.lost.take().map_or(0, |lost| lost.objects);
        detail.unreachable_objects = detail.unreachable_objects.saturating_sub(own);
        detail.unconfirmed_bytes += lost;
        site.scan.unreachable_bytes = site.scan.unreachable_bytes.map(|all| all - lost);
    }
}
