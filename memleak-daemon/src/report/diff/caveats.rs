//! What makes two files hard to compare.

use super::side::Side;
use crate::model::trend::span;

/// A large process's categories are read seldom, since that stalls it.
const STALE_SECONDS: f64 = 10.0;

pub fn warnings(old: Option<&Side>, new: Option<&Side>) -> Vec<String> {
    let (Some(old), Some(new)) = (old, new) else {
        return vec![format!(
            "only the {} file has this process",
            if old.is_some() { "old" } else { "new" }
        )];
    };
    let mut warnings = Vec::new();
    if old.comm != new.comm {
        warnings.push(format!("the old file is of another program, {}", old.comm));
    }
    if new.taken_at < old.taken_at {
        warnings.push("the first file is the later one, so growth shows as a fall".to_owned());
    }
    if old.trace().zip(new.trace()).is_some_and(|(old, new)| old.started_at != new.started_at) {
        warnings.push(
            "these are separate traces, so compare their rates: each counts only what was allocated \
             while it ran"
                .to_owned(),
        );
    }
    for (name, side, other) in [("old", old, new), ("new", new, old)] {
        let Some(process) = side.report else { continue };
        if process.census_only && other.trace().is_some() {
            warnings.push(format!("the {name} report had no probes, so sites are not compared"));
        }
        match side.heap() {
            None if other.heap().is_some() => {
                warnings
                    .push(format!("the {name} report has no census, so types are not compared"));
            }
            Some(heap) if other.heap().is_some() && heap.omitted.types > 0 => warnings.push(
                format!("the {name} report was saved without some types, which count as empty"),
            ),
            _ => {}
        }
        if process.lost_events > 0 {
            warnings.push(format!("the {name} report lost {} events", process.lost_events));
        }
        let read_at = process.memory.category_series.last().map(|point| point.seconds);
        let age = read_at.map_or(0.0, |at| process.duration_seconds - at);
        if age > STALE_SECONDS.max((new.taken_at - old.taken_at).abs() / 10.0) {
            warnings
                .push(format!("the {name} report's categories are {} older than it", span(age)));
        }
        if process.trend.filter.as_ref().is_some_and(|filter| filter.omitted_sites > 0) {
            warnings.push(format!(
                "the {name} report was saved without some sites, which count as empty"
            ));
        }
    }
    warnings
}
