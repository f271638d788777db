//! A scan's findings as lines of text, safe for a terminal.

mod block;
mod words;

pub(super) use block::hex_row;
pub use block::inspection;
pub use words::keeper;
use words::{By, HOLDERS, NAME, origin, origins, path, quoted, structures, titled};

use super::text::style::{clipped, counted, size, table};
use crate::{
    model::{
        Language, Mode, Process, Site,
        heap::Type,
        scan::{Detail, Holder, RootKind, SiteScan, Summary, TargetState},
    },
    units::printable,
};

const ROWS: usize = 10;

/// How the scan went, what it could not see, the largest holders and the classes.
pub fn process(process: &Process) -> Vec<String> {
    let Some(scan) = &process.scan.summary else { return Vec::new() };
    let by = if process.census_only { By::Type } else { By::Site };
    let found = outcome(process, scan);
    let mut lines = vec![format!("Scan: {found}."), format!("  {}", method(scan, by))];
    lines.extend(scan.limits.iter().map(|limit| format!("  {}", printable(limit))));
    let holders = scan.largest_holders.iter().take(ROWS).map(|holder| {
        let block = holder.address.map(|address| format!("{address:#x}, ")).unwrap_or_default();
        let class = holder.class.as_ref().map(|class| format!(" ({})", clipped(class, NAME)));
        let name = format!("{block}{}{}", origin(&holder.origin, by), class.unwrap_or_default());
        vec![size(holder.retained_bytes), holder.retained_objects.to_string(), name]
    });
    let classes = scan.classes.iter().take(ROWS).map(|class| {
        vec![size(class.live_bytes), class.live_objects.to_string(), clipped(&class.name, NAME)]
    });
    let tables = [
        (["retains", "blocks", "<largest holders"], holders.collect::<Vec<_>>()),
        (["live", "blocks", "<class"], classes.collect()),
    ];
    for (headings, rows) in tables.iter().filter(|(_, rows)| !rows.is_empty()) {
        lines.push(String::new());
        lines.extend(table(headings, rows).iter().map(|row| format!("  {row}")));
    }
    lines
}

/// How much the scan found lost.
pub fn outcome(process: &Process, scan: &Summary) -> String {
    let about = if process.mode == Mode::Exact { "" } else { "about " };
    let mut found = match process.scan.unreachable_bytes.unwrap_or(0) {
        bytes if bytes <= scan.weakly_held_bytes => "no unreachable block found".to_owned(),
        bytes => format!("{about}{} unreachable", size(bytes - scan.weakly_held_bytes)),
    };
    let heap = process.heap.as_ref().filter(|_| !process.from_start && !process.census_only);
    let in_heap = heap.map(|heap| heap.lost_bytes()).filter(|&bytes| bytes > 0);
    if in_heap.is_some() {
        found += " among the traced blocks";
    }
    if let bytes @ 1.. = process.unconfirmed_bytes() {
        found += &format!("; {about}{} had no pointer, but is not proven lost", size(bytes));
    }
    if !scan.weak.is_empty() {
        found += &format!("; {about}{}", released(scan.weakly_held_bytes, &scan.weak));
    }
    let whole = in_heap.map(|bytes| format!("; {} unreachable in the whole heap", size(bytes)));
    found + &whole.unwrap_or_default()
}

fn method(scan: &Summary, by: By) -> String {
    let passes =
        if scan.passes > 1 { format!(" in {} passes", scan.passes) } else { String::new() };
    let target = match (scan.target, scan.paused_seconds) {
        (TargetState::Exiting, _) => "as the process exited".to_owned(),
        (TargetState::Dumped, _) => "from a core file".to_owned(),
        (_, Some(seconds)) => format!("with the process paused for {:.1} ms", seconds * 1e3),
        (_, None) => "while the process ran".to_owned(),
    };
    let (blocks, when) = match by {
        By::Site => ("recorded block", format!(" {:.1} s into the trace,", scan.at_seconds)),
        By::Type => ("block", String::new()),
    };
    let (bytes, blocks) = (size(scan.read_bytes), counted(scan.blocks, blocks));
    format!(
        "Read {bytes} and {blocks}{passes},{when} {target}. It took {:.2} s.",
        scan.duration_seconds
    )
}

/// What is lost of a site, and who holds the rest. Each line starts with a title nine wide.
pub fn site(process: &Process, site: &Site) -> Vec<String> {
    lines(process, &site.scan, &format!(" from {}", clipped(&site.function(), NAME)), By::Site)
}

/// The same for a type.
pub fn kind(process: &Process, kind: &Type) -> Vec<String> {
    lines(process, &kind.scan, "", By::Type)
}

fn lines(process: &Process, scan: &SiteScan, from: &str, by: By) -> Vec<String> {
    let Some(held_by) = &scan.held_by else { return Vec::new() };
    let none = Detail::default();
    let detail = scan.detail.as_ref().unwrap_or(&none);
    let unreachable = scan.unreachable_bytes.unwrap_or(0);
    let weak = detail.weakly_held_bytes.min(unreachable);
    let mut lost = Vec::new();
    lost.extend((unreachable > weak).then(|| format!("{} unreachable", size(unreachable - weak))));
    lost.extend(detail.lost.as_ref().map(|lost| structures(lost, by)));
    lost.extend(detail.lost_with.as_ref().map(|share| {
        format!("{} of it hangs from lost blocks {}", size(share.bytes), by.name(&share.function))
    }));
    lost.extend((detail.unconfirmed_bytes > 0).then(|| {
        format!("unconfirmed: no pointer was found to {}", size(detail.unconfirmed_bytes))
    }));
    let names = process.scan.summary.as_ref().map_or(&[][..], |scan| &scan.weak);
    let weak = (weak > 0).then(|| released(weak, names));
    let held = held_by.iter().take(HOLDERS);
    // A runtime's holders have blocks from other sites too.
    let from = if held_by.iter().any(|it| it.language != Language::Native) { "" } else { from };
    let held = held.map(|holder| format!("{}{from}, {}", size(holder.bytes), path(holder, by)));
    let more = (detail.roots > HOLDERS as u64).then(|| {
        let shown = held_by.iter().take(HOLDERS).map(|holder| holder.bytes);
        let (bytes, roots) = (shown.fold(detail.held_bytes, u64::saturating_sub), detail.roots);
        format!("{} more, held by {}", size(bytes), counted(roots - HOLDERS as u64, "other root"))
    });
    let says_more =
        |it: &&Holder| it.by_field || it.path.as_ref().is_some_and(|it| it.contains(" -> "));
    let fields = held_by.first().filter(says_more).and_then(|it| it.path.as_ref());
    let fields = fields.map(|path| clipped(path, 3 * NAME));
    let pointers = detail.pointed_from.iter().take(HOLDERS);
    let pointers = pointers.map(|it| format!("{} in {}", it.pointers, origins(&it.origin, by)));
    let pointers = Some(pointers.collect::<Vec<_>>().join("; ")).filter(|list| !list.is_empty());
    let class = detail.class.as_ref().filter(|_| by == By::Site);
    let mut lines = titled("lost", lost);
    lines.extend(titled("weak", weak));
    lines.extend(titled("held", held.chain(more)));
    lines.extend(titled("path", fields));
    lines.extend(titled("pointers", pointers));
    lines.extend(titled("class", class.map(|class| clipped(class, NAME))));
    lines.extend(titled("example", detail.example_address.map(|address| format!("{address:#x}"))));
    lines
}

/// The root that keeps the most of some blocks, unless more of them are lost.
pub fn main_holder(scan: &SiteScan) -> Option<&Holder> {
    let first = scan.held_by.as_ref()?.iter().find(|it| it.root_kind != RootKind::Unknown);
    first.filter(|it| it.bytes > scan.lost_bytes())
}

fn released(bytes: u64, weak: &[String]) -> String {
    format!("{} would be released if {} let go", size(bytes), quoted(&weak.join("`, `")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        Frame,
        scan::{Holder, RootKind, Step},
    };

    #[test]
    fn a_path_reads_from_the_block_up_and_names_stay_text() {
        let frames = [Frame { function: Some("make_body".into()), ..Frame::default() }].into();
        let mut held = Site { frames, ..Site::default() };
        let step = |function: &str, objects| Step { function: function.to_owned(), objects };
        held.scan.held_by = Some(vec![Holder {
            root: "all\u{1b}".to_owned(),
            root_kind: RootKind::Global,
            bytes: 31 << 20,
            steps: vec![step("grow", 1), step("subscribe", 600)],
            ..Holder::default()
        }]);
        let expected = "held     31.0 MiB from make_body, held by 600 blocks from subscribe, \
                        held by 1 block from grow, held by the global `all\\u{1b}`";
        assert_eq!(site(&Process::default(), &held), [expected]);
        assert!(site(&Process::default(), &Site::default()).is_empty());
    }
}
