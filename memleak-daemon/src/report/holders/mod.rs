//! A scan's findings as lines of text, safe for a terminal.

mod block;

pub(super) use block::hex_row;
pub use block::inspection;

use super::text::style::{clipped, counted, size, table};
use crate::{
    model::{
        Mode, Process, Site,
        scan::{Detail, Holder, Lost, Origin, RootKind, Summary, TargetState},
    },
    units::printable,
};

const NAME: usize = 100;
const HOLDERS: usize = 3;
const ROWS: usize = 10;

/// How the scan went, what it could not see, the largest holders and the classes.
pub fn process(process: &Process) -> Vec<String> {
    let Some(scan) = &process.scan.summary else { return Vec::new() };
    let about = if process.mode == Mode::Exact { "" } else { "about " };
    let mut found = match process.scan.unreachable_bytes.unwrap_or(0) {
        bytes if bytes <= scan.weakly_held_bytes => "no unreachable block found".to_owned(),
        bytes => format!("{about}{} unreachable", size(bytes - scan.weakly_held_bytes)),
    };
    if let bytes @ 1.. = process.unconfirmed_bytes() {
        found += &format!("; {about}{} had no pointer, but is not proven lost", size(bytes));
    }
    if !scan.weak.is_empty() {
        found += &format!("; {about}{}", released(scan.weakly_held_bytes, &scan.weak));
    }
    let mut lines = vec![format!("Scan: {found}."), format!("  {}", method(scan))];
    lines.extend(scan.limits.iter().map(|limit| format!("  {}", printable(limit))));
    let holders = scan.largest_holders.iter().take(ROWS).map(|holder| {
        let block = holder.address.map(|address| format!("{address:#x}, ")).unwrap_or_default();
        let class = holder.class.as_ref().map(|class| format!(" ({})", clipped(class, NAME)));
        let name = format!("{block}{}{}", origin(&holder.origin), class.unwrap_or_default());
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

fn method(scan: &Summary) -> String {
    let passes =
        if scan.passes > 1 { format!(" in {} passes", scan.passes) } else { String::new() };
    let target = match (scan.target, scan.paused_seconds) {
        (TargetState::Exiting, _) => "as the process exited".to_owned(),
        (_, Some(seconds)) => format!("with the process paused for {:.1} ms", seconds * 1e3),
        (_, None) => "while the process ran".to_owned(),
    };
    format!(
        "Read {} and {}{passes}, {:.1} s into the trace, {target}. It took {:.2} s.",
        size(scan.read_bytes),
        counted(scan.blocks, "recorded block"),
        scan.at_seconds,
        scan.duration_seconds
    )
}

/// What is lost of a site, and who holds the rest. Each line starts with a title nine wide.
pub fn site(process: &Process, site: &Site) -> Vec<String> {
    let Some(held_by) = &site.scan.held_by else { return Vec::new() };
    let none = Detail::default();
    let detail = site.scan.detail.as_ref().unwrap_or(&none);
    let unreachable = site.scan.unreachable_bytes.unwrap_or(0);
    let weak = detail.weakly_held_bytes.min(unreachable);
    let mut lost = Vec::new();
    lost.extend((unreachable > weak).then(|| format!("{} unreachable", size(unreachable - weak))));
    lost.extend(detail.lost.as_ref().map(structures));
    lost.extend(detail.lost_with.as_ref().map(|share| {
        let function = clipped(&share.function, NAME);
        format!("{} of it hangs from lost blocks from {function}", size(share.bytes))
    }));
    lost.extend((detail.unconfirmed_bytes > 0).then(|| {
        format!("unconfirmed: no pointer was found to {}", size(detail.unconfirmed_bytes))
    }));
    let names = process.scan.summary.as_ref().map_or(&[][..], |scan| &scan.weak);
    let weak = (weak > 0).then(|| released(weak, names));
    let from = clipped(&site.function(), NAME);
    let held = held_by
        .iter()
        .take(HOLDERS)
        .map(|holder| format!("{} from {from}, {}", size(holder.bytes), path(holder)));
    let more = (detail.roots > HOLDERS as u64).then(|| {
        let shown = held_by.iter().take(HOLDERS).map(|holder| holder.bytes);
        let (bytes, roots) = (shown.fold(detail.held_bytes, u64::saturating_sub), detail.roots);
        format!("{} more, held by {}", size(bytes), counted(roots - HOLDERS as u64, "other root"))
    });
    let pointers = detail.pointed_from.iter().take(HOLDERS);
    let pointers = pointers.map(|from| format!("{} in {}", from.pointers, origins(&from.origin)));
    let pointers = Some(pointers.collect::<Vec<_>>().join("; ")).filter(|list| !list.is_empty());
    let mut lines = titled("lost", lost);
    lines.extend(titled("weak", weak));
    lines.extend(titled("held", held.chain(more)));
    lines.extend(titled("pointers", pointers));
    lines.extend(titled("class", detail.class.as_ref().map(|class| clipped(class, NAME))));
    lines.extend(titled("example", detail.example_address.map(|address| format!("{address:#x}"))));
    lines
}

fn titled(title: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let titles = [title].into_iter().chain(std::iter::repeat(""));
    titles.zip(lines).map(|(title, line)| format!("{title:8} {line}")).collect()
}

fn released(bytes: u64, weak: &[String]) -> String {
    format!("{} would be released if {} let go", size(bytes), quoted(&weak.join("`, `")))
}

fn structures(lost: &Lost) -> String {
    let what = match lost.cycles {
        _ if lost.objects <= lost.structures => {
            return format!("{}, with nothing attached", counted(lost.structures, "single block"));
        }
        0 => counted(lost.structures, "structure"),
        cycles if cycles >= lost.structures => counted(cycles, "cycle"),
        cycles => format!("{} ({cycles} with a cycle)", counted(lost.structures, "structure")),
    };
    let parts = lost.parts.iter().filter(|_| lost.parts.len() > 1).take(HOLDERS);
    let parts =
        parts.map(|part| format!(", {} from {}", size(part.bytes), clipped(&part.function, NAME)));
    let (bytes, blocks) = (size(lost.bytes), counted(lost.objects, "block"));
    format!("{what} starting here: {bytes} in {blocks}{}", parts.collect::<String>())
}

/// `held by 60000 blocks from subscribe, held by the global `subscribers``.
fn path(holder: &Holder) -> String {
    // A container's own nodes and tables all come from the function that fills it.
    let steps = holder.steps.chunk_by(|a, b| a.function == b.function).rev().map(|steps| {
        let objects = steps.iter().fold(0u64, |sum, step| sum.saturating_add(step.objects));
        format!(
            "held by {} from {}, ",
            counted(objects, "block"),
            clipped(&steps[0].function, NAME)
        )
    });
    let offset =
        holder.root_offset.filter(|&offset| offset > 0).map(|at| format!(" at offset {at}"));
    let inferred = holder.inferred && holder.root_kind != RootKind::Untraced;
    format!(
        "{}held by {}{}{}",
        steps.collect::<String>(),
        root(&holder.root, holder.root_kind),
        offset.unwrap_or_default(),
        if inferred { " (inferred, through untraced memory)" } else { "" }
    )
}

fn quoted(name: &str) -> String {
    format!("`{}`", clipped(name, NAME))
}

fn root(name: &str, kind: RootKind) -> String {
    match kind {
        RootKind::Global => format!("the global {}", quoted(name)),
        RootKind::Tls if !name.starts_with("thread ") && !name.starts_with("threads ") => {
            format!("the thread-local {}", quoted(name))
        }
        RootKind::Tls => format!("the thread-local storage of {}", clipped(name, NAME)),
        RootKind::Stack => format!("the stack of {}", clipped(name, NAME)),
        RootKind::Register => format!("a register of {}", clipped(name, NAME)),
        RootKind::Mapping | RootKind::Untraced | RootKind::Unknown => clipped(name, NAME),
    }
}

/// A root, or one block.
fn origin(origin: &Origin) -> String {
    let block = || format!("a block from {}", clipped(&origin.name, NAME));
    origin.root_kind.map_or_else(block, |kind| root(&origin.name, kind))
}

/// A root, or a site's blocks.
fn origins(origin: &Origin) -> String {
    let blocks = || format!("blocks from {}", clipped(&origin.name, NAME));
    origin.root_kind.map_or_else(blocks, |kind| root(&origin.name, kind))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Frame, scan::Step};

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
