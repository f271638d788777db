//! The table of types, and the contents of their blocks if those were asked for.

use std::cmp::Reverse;

use crate::{
    model::{
        Process, Verdict,
        heap::{Heap, Type},
    },
    report::{
        holders::hex_row,
        text::style::{Style, clipped, counted, percent, rate, say, size, table},
    },
};

/// The limit on the table, where `--top` sets none; and the same where there are sites to show too.
const ROWS: (usize, usize) = (20, 8);

pub fn write(out: &mut String, process: &Process, heap: &Heap, style: Style) {
    let mut shown: Vec<_> = heap.types.iter().collect();
    shown.sort_by_key(|kind| {
        Reverse(if kind.verdict <= Verdict::Suspect { u64::MAX } else { kind.live_bytes })
    });
    let asked = process.trend.filter.as_ref().is_some_and(|filter| filter.top.is_some());
    let rows = if process.census_only { ROWS.0 } else { ROWS.1 };
    let rest = shown.split_off(if asked { shown.len() } else { shown.len().min(rows) });
    if shown.is_empty() {
        return;
    }
    let skipped = if heap.censuses > 1 || heap.verdict <= Verdict::Suspect { 0 } else { 2 };
    let row = |kind: &&Type| {
        let cells = [
            kind.verdict.to_string(),
            format!(
                "{}{}",
                if kind.growth_is_lower_bound { "≥ " } else { "" },
                rate(kind.growth_bytes_per_second, None)
            ),
            percent(kind.live_bytes as f64, heap.used_bytes as f64),
            format!("{}{}", if kind.estimated { "~" } else { "" }, size(kind.live_bytes)),
            kind.live_objects.to_string(),
            size(kind.block_bytes),
            clipped(&kind.label(), 120),
        ];
        cells[skipped..].to_vec()
    };
    let headings = ["<verdict", "growth", "share", "live", "blocks", "each", "<type"];
    let lines = table(&headings[skipped..], &shown.iter().map(row).collect::<Vec<_>>());
    say!(out, "\n{}", style.bold(&lines[0]));
    for (line, kind) in lines[1..].iter().zip(&shown) {
        say!(out, "{}", style.verdict(kind.verdict, line));
    }
    if !rest.is_empty() {
        let bytes = rest.iter().map(|kind| kind.live_bytes).fold(0, u64::saturating_add);
        let (types, bytes) = (counted(rest.len() as u64, "type"), size(bytes));
        say!(out, "Not listed: {types} with {bytes} live; --top N lists the first N.");
    }
    if shown.iter().any(|kind| kind.estimated) {
        say!(out, "A figure with ~ is an estimate.");
    }
    shown.iter().for_each(|kind| contents(out, kind, style));
}

fn contents(out: &mut String, kind: &Type, style: Style) {
    let read = kind.examples.iter().filter_map(|it| Some((it.address, it.contents.as_ref()?)));
    for (nth, (address, bytes)) in read.enumerate() {
        if nth == 0 {
            say!(out, "\n{}", style.bold(&clipped(&kind.label(), 120)));
        }
        say!(out, "  at {address:#x}");
        bytes.chunks(16).enumerate().for_each(|row| say!(out, "    {}", hex_row(row)));
    }
}
