//! One leak: its line, its rate, its type and its holder.

use super::stack;
use crate::{
    model::{Finding, Language, Process, heap::Type, trend::Group},
    report::text::{
        census,
        fit::{self, ROOM},
        next::{knows_holder, type_of},
        style::{Style, clipped, counted, say, size},
    },
    units,
};

/// The frames that are shown of the first finding, and of the others.
const FRAMES: (usize, usize) = (6, 3);

/// What it is, how fast it grows, and why it has its verdict.
pub fn write_head(out: &mut String, finding: &Finding, style: Style) {
    let verdict = style.verdict(finding.verdict, &format!("{:7}", finding.verdict));
    say!(out, "\n  {verdict}  {}", style.bold(&fit::finding(finding, ROOM)));
    figures(out, finding);
    if !finding.reason.is_empty() {
        say!(out, "  why      {}", clipped(&finding.reason, 2 * ROOM - 20));
    }
}

pub fn write(out: &mut String, process: &Process, finding: &Finding, is_first: bool, style: Style) {
    write_head(out, finding, style);
    let is_its = |it: &&Group| finding.site.as_ref().is_some_and(|id| it.sites.contains(id));
    let group = process.trend.groups.iter().find(is_its);
    what(out, process, finding);
    group.inspect(|group| other_classes(out, process, finding, group));
    holder(out, process, finding);
    if let Some(frame) = group.and_then(|group| group.extension.as_ref()) {
        let origin = frame.package.as_ref().or(frame.function.as_ref().and(frame.module.as_ref()));
        let origin = origin.map(|it| format!(", in {}", clipped(it, 24))).unwrap_or_default();
        say!(out, "  native   {}{origin}", fit::frame(frame, ROOM - 30));
    }
    if let Some(site) = process.sites.iter().find(|it| finding.site.as_ref() == Some(&it.id)) {
        let others = group.map_or(0, |group| group.verdict_sites.saturating_sub(1));
        stack::write(out, site, if is_first { FRAMES.0 } else { FRAMES.1 }, others, style);
    }
}

fn figures(out: &mut String, finding: &Finding) {
    let (rate, at_least) = (finding.growth_bytes_per_second, finding.growth_is_lower_bound);
    if rate <= 0.0 && !at_least {
        // It is a finding for what a scan found, and its growth may never have been measured.
        return;
    }
    let growth = units::growth(rate, finding.growth_uncertainty_bytes_per_second, at_least);
    // A type's rate may include that of its parts, so its own bytes are given apart.
    let live = finding.site.as_ref().map(|_| format!("; {} live", size(finding.live_bytes)));
    let estimated = if finding.estimated { " (estimated)" } else { "" };
    say!(out, "  growth   {growth}{}{estimated}", live.unwrap_or_default());
}

fn what(out: &mut String, process: &Process, finding: &Finding) {
    let Some((kind, heap)) = type_of(process, finding).zip(process.heap.as_ref()) else { return };
    let pace = match kind.growth_objects_per_second {
        ..0.05 => String::new(),
        blocks => format!(", and {blocks:.1} more a second"),
    };
    let (about, bytes) = (if kind.estimated { "about " } else { "" }, size(kind.live_bytes));
    let live = format!("{about}{bytes} in {}{pace}", counted(kind.live_objects, "block"));
    if finding.function.is_none() {
        say!(out, "  live     {live}");
        census::parts(heap, kind).inspect(|parts| say!(out, "  {parts}"));
    } else if kind.language != Language::Go {
        // In Go, a type is a line.
        say!(out, "  type     {}: the heap has {live}", fit::shortened(&kind.title(), ROOM));
    }
}

/// A line's main type may be `str`, beside a class of the user's that says far more.
fn other_classes(out: &mut String, process: &Process, finding: &Finding, group: &Group) {
    let is_its = |kind: &&Type| group.types.iter().any(|it| it.type_id == kind.id);
    let says_more = |kind: &&Type| {
        let is_class = kind.name.is_some() && kind.language != Language::Go;
        is_class && (kind.language == Language::Native || !kind.is_built_in())
    };
    let types = process.heap.iter().flat_map(|heap| &heap.types).filter(says_more).filter(is_its);
    let others = types.filter(|kind| finding.type_id.as_ref() != Some(&kind.id)).take(2);
    let names = Vec::from_iter(others.map(|kind| fit::shortened(&kind.title(), ROOM / 2 - 1)));
    if !names.is_empty() {
        say!(out, "  with     {}", names.join(", "));
    }
}

fn holder(out: &mut String, process: &Process, finding: &Finding) {
    if finding.lost_bytes > 0 {
        say!(out, "  lost     {} is unreachable", size(finding.lost_bytes));
    }
    match finding.holder.as_ref().map(|holder| clipped(holder, 2 * ROOM - 40)) {
        Some(holder) if knows_holder(process, finding) => say!(out, "  held by  {holder}"),
        Some(holder) => say!(out, "  held by  {holder}, going by a sample of pointers"),
        None if finding.scanned_at.is_some() && finding.lost_bytes == 0 => {
            say!(out, "  held by  nothing that the scan could name");
        }
        None => {}
    }
}
