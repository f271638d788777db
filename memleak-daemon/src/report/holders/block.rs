//! What `memleak inspect` prints.

use super::words::{By, NAME, origin, path, titled};
use crate::{
    model::{Mode, trend::span},
    report::text::{
        stack,
        style::{Style, clipped, counted, size},
    },
    scan::{Inspection, Link},
};

pub fn inspection(block: &Inspection) -> String {
    let site = &block.site;
    let mut lines = titled("size", [counted(block.size, "byte")]);
    lines.extend(titled("age", [span(block.age_seconds)]));
    let from = format!("{} ({})", clipped(&site.function(), NAME), clipped(&site.id, NAME));
    lines.extend(titled("site", [from]));
    lines.extend(titled("class", block.class.as_ref().map(|class| clipped(class, NAME))));
    let unheld = match block.mode {
        Mode::Windowed => "no pointer to it was found: it is lost, or was freed between windows",
        _ => {
            "no path from a root was found: it is lost, unless a register or hidden pointer holds it"
        }
    };
    lines.extend(titled(
        "path",
        [block.held_by.as_ref().map_or(unheld.to_owned(), |it| path(it, By::Site))],
    ));
    lines.extend(titled("retains", block.retained_bytes.map(size)));
    let list = |links: &[Link], count: u64, line: fn(&Link) -> String| {
        let more = count.saturating_sub(links.len() as u64);
        let last =
            (more > 0).then(|| format!("and {more} more")).or((count == 0).then(|| "none".into()));
        links.iter().map(line).chain(last).collect::<Vec<_>>()
    };
    let to = |link: &Link| {
        format!("+{} -> {:#x}, {}", link.offset, link.address, origin(&link.origin, By::Site))
    };
    let from = |link: &Link| {
        format!("+{} <- {:#x}, in {}", link.offset, link.address, origin(&link.origin, By::Site))
    };
    lines.extend(titled("to", list(&block.points_to, block.points_to_count, to)));
    lines.extend(titled("from", list(&block.pointed_from, block.pointed_from_count, from)));
    let rows = block.contents.iter().flat_map(|bytes| bytes.chunks(16).enumerate().map(hex_row));
    lines.extend(titled("contents", rows));
    let mut text = format!("{} block {:#x} in process {}\n", site.kind, block.address, block.pid);
    text.extend(lines.iter().map(|line| format!("  {line}\n")));
    stack(&mut text, &site.frames, site.stack_complete, Style { colour: false });
    text
}

pub fn hex_row((row, bytes): (usize, &[Option<u8>])) -> String {
    let hex = bytes.iter().map(|byte| byte.map_or("?? ".to_owned(), |byte| format!("{byte:02x} ")));
    let shown =
        |byte: &Option<u8>| byte.filter(|b| matches!(b, b' '..=b'~')).map_or('.', char::from);
    let (hex, text): (String, String) = (hex.collect(), bytes.iter().map(shown).collect());
    format!("{:04x}  {hex:48} {text}", row * 16)
}
