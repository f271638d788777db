//! A runtime's memory by its own categories.

use super::style::{Style, rate, say, size, table};
use crate::{
    model::runtime::{Area, Runtime},
    units::printable,
};

pub fn write(out: &mut String, runtime: &Runtime, style: Style) {
    let has_rates =
        runtime.categories.iter().any(|it| it.resident_growth_bytes_per_second.is_some());
    let columns = if has_rates { 5 } else { 4 };
    let row = |area: &Area| {
        let sizes = [area.reserved_bytes, area.committed_bytes, area.resident_bytes].map(size);
        let growth = rate(area.resident_growth_bytes_per_second.unwrap_or(0.0), None);
        let title = printable(runtime.title(area.category).trim_start_matches("the ")).into_owned();
        [title].into_iter().chain(sizes).chain([growth]).take(columns).collect()
    };
    let name = format!("<{}", printable(&runtime.name));
    let headings = [&name, "reserved", "committed", "resident", "growth"];
    let lines = table(&headings[..columns], &Vec::from_iter(runtime.categories.iter().map(row)));
    say!(out, "\n{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
}
