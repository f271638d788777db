//! What each site and type gained, as a report, for the formats that have no place for a fall.

use super::{
    caveats::warnings,
    heap,
    pair::{self, are_separate},
    side::Side,
};
use crate::model::{Process, Report, Site, Verdict, heap::Heap};

/// The newer report, counting only what each site and type gained, for the formats that have no
/// negative figures.
pub fn growth(old: &Report, new: &Report) -> Report {
    let (old, new) = (Side::of_report(old), Side::of_report(new));
    let gained = |(old, new): (Option<&Side>, Option<&Side>)| {
        let caveats = warnings(old, new);
        // With no census before it, a heap's gain is unknown, unless the whole process is new.
        let nothing = Heap { exact: true, ..Heap::default() };
        let heaps = old.map_or(Some(&nothing), Side::heap).zip(new?.heap());
        let heap = heaps.map(|(old, new)| heap::gained(old, new));
        let (old, new) = (old.and_then(Side::trace), new?.report?);
        let traces = old.map(|old| (old, new));
        let gain = |(old, new): (Option<&Site>, Option<&Site>)| {
            let mut site = new?.clone();
            if let Some((old, (before, after))) = old.zip(traces) {
                let earlier = in_the_time_of(old, before, after);
                site.live_bytes = site.live_bytes.saturating_sub(earlier);
                site.live_objects = site.live_objects.saturating_sub(old.live_objects);
                site.live_footprint_bytes =
                    site.live_footprint_bytes.saturating_sub(old.live_footprint_bytes);
                site.allocated_bytes = site.allocated_bytes.saturating_sub(old.allocated_bytes);
                site.allocated_objects =
                    site.allocated_objects.saturating_sub(old.allocated_objects);
                site.reserved_bytes = site.reserved_bytes.saturating_sub(old.reserved_bytes);
            }
            (site.live_bytes > 0 || site.allocated_objects > 0 || site.reserved_bytes > 0)
                .then_some(site)
        };
        let sites: Vec<_> = pair::sites(old, Some(new)).into_iter().filter_map(gain).collect();
        let sum = |figure: fn(&Site) -> u64| sites.iter().map(figure).fold(0, u64::saturating_add);
        let (live_bytes, live_objects) = match &heap {
            Some(heap) if new.census_only => (heap.used_bytes, heap.used_objects),
            _ => (sum(|site| site.live_bytes), sum(|site| site.live_objects)),
        };
        let mode = old.map_or(new.mode, |old| old.mode.max(new.mode));
        let mut process =
            Process { mode, live_bytes, live_objects, sites, heap, cpu: None, ..new.clone() };
        process.warnings.extend(caveats);
        process.warnings.push(
            "live and allocated figures are what each site or type gained since an earlier report"
                .into(),
        );
        crate::verdict::conclude(&mut process);
        Some(process)
    };
    Report::new(pair::processes(&old, &new).into_iter().filter_map(gained).collect())
}

/// The live bytes that a site of the `old` trace would have had in the time of the `new` one.
fn in_the_time_of(site: &Site, old: &Process, new: &Process) -> u64 {
    let is_scaled = site.verdict <= Verdict::Suspect && are_separate(Some(old), Some(new));
    let longer = if is_scaled { new.duration_seconds - old.duration_seconds } else { 0.0 };
    site.live_bytes.saturating_add_signed((longer * site.growth_bytes_per_second) as i64)
}
