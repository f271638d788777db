//! With no finding: the few sites and types that have the most.

use std::cmp::Reverse;

use crate::{
    model::{Mode, Process, heap::Type, trend::Group},
    report::{
        holders::{keeper, main_holder},
        text::{
            fit::{self, ROOM},
            style::{Style, clipped, say, size},
        },
    },
};

/// The rows of a list that stands alone, and of each of two.
const ROWS: (usize, usize) = (6, 4);

pub fn write(out: &mut String, process: &Process, style: Style) {
    let mut groups = Vec::from_iter(process.trend.groups.iter().filter(|it| it.live_bytes > 0));
    let types = process.heap.iter().flat_map(|heap| &heap.types);
    let mut types = Vec::from_iter(types.filter(|it| it.live_bytes > 0));
    groups.sort_by_key(|group| Reverse(group.live_bytes));
    types.sort_by_key(|kind| Reverse(kind.live_bytes));
    let most = if groups.is_empty() || types.is_empty() { ROWS.0 } else { ROWS.1 };
    let sites = groups.into_iter().take(most).map(|group| of_group(process, group));
    list(out, "Largest sites", sites, style);
    list(out, "Largest types", types.into_iter().take(most).map(of_type), style);
}

fn list(out: &mut String, title: &str, rows: impl Iterator<Item = (bool, String)>, style: Style) {
    let (estimates, rows): (Vec<_>, Vec<_>) = rows.unzip();
    let note = if estimates.contains(&true) { " (~ marks an estimate)" } else { "" };
    if !rows.is_empty() {
        say!(out, "\n{}{note}\n{}", style.bold(title), rows.join("\n"));
    }
}

fn row(bytes: u64, is_estimate: bool, name: String, holder: Option<String>) -> (bool, String) {
    let bytes = format!("{}{}", if is_estimate { "~" } else { "" }, size(bytes));
    let holder = holder.map(|it| format!(", held by {}", clipped(&it, ROOM - 10)));
    (is_estimate, format!("{bytes:>11}  {name}{}", holder.unwrap_or_default()))
}

fn of_group(process: &Process, group: &Group) -> (bool, String) {
    let sites = process.sites.iter().filter(|site| site.caller() == Some(&group.frame));
    let largest = sites.max_by_key(|site| site.live_bytes);
    let holder = largest.and_then(|site| main_holder(&site.scan)).map(keeper);
    row(group.live_bytes, process.mode != Mode::Exact, fit::frame(&group.frame, ROOM - 2), holder)
}

fn of_type(kind: &Type) -> (bool, String) {
    let holder = main_holder(&kind.scan).filter(|it| it.bytes > kind.live_bytes / 2).map(keeper);
    let name = if holder.is_some() { kind.title() } else { kind.label() };
    row(kind.live_bytes, kind.estimated, fit::shortened(&name, ROOM - 2), holder)
}
