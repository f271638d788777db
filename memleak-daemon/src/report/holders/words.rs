//! The phrases for roots, paths and lost structures.

use crate::{
    model::{
        Language,
        scan::{Holder, Lost, Origin, RootKind},
    },
    report::text::style::{clipped, counted, size},
};

pub const NAME: usize = 100;
pub const HOLDERS: usize = 3;

/// What the blocks are grouped by.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Site,
    Type,
}

impl By {
    /// To follow "blocks": `from subscribe`, or `of Session`.
    pub fn name(self, group: &str) -> String {
        format!("{} {}", if self == Self::Site { "from" } else { "of" }, clipped(group, NAME))
    }

    fn inferred(self) -> &'static str {
        match self {
            Self::Site => " (inferred, through untraced memory)",
            Self::Type => " (inferred, through memory outside the heap)",
        }
    }
}

pub fn structures(lost: &Lost, by: By) -> String {
    let what = match lost.cycles {
        _ if lost.objects <= lost.structures => {
            return format!("{}, with nothing attached", counted(lost.structures, "single block"));
        }
        0 => counted(lost.structures, "structure"),
        cycles if cycles >= lost.structures => counted(cycles, "cycle"),
        cycles => format!("{} ({cycles} with a cycle)", counted(lost.structures, "structure")),
    };
    let parts = lost.parts.iter().filter(|_| lost.parts.len() > 1).take(HOLDERS);
    let parts = parts.map(|part| format!(", {} {}", size(part.bytes), by.name(&part.function)));
    let (bytes, blocks) = (size(lost.bytes), counted(lost.objects, "block"));
    format!("{what} starting here: {bytes} in {blocks}{}", parts.collect::<String>())
}

/// `held by 60000 blocks from subscribe, held by the global `subscribers``.
pub fn path(holder: &Holder, by: By) -> String {
    if holder.language != Language::Native {
        return by_references(holder);
    }
    if holder.root_kind == RootKind::Unknown {
        return "with no known holder: the scan found no path to them, but could not prove them lost"
            .to_owned();
    }
    // A container's own nodes and tables all come from the function that fills it.
    let steps = holder.steps.chunk_by(|a, b| a.function == b.function).rev().map(|steps| {
        let objects = steps.iter().fold(0u64, |sum, step| sum.saturating_add(step.objects));
        format!("held by {} {}, ", counted(objects, "block"), by.name(&steps[0].function))
    });
    let offset = holder
        .root_offset
        .filter(|&offset| offset > 0 && !holder.by_field)
        .map(|at| format!(" at offset {at}"));
    let inferred = holder.inferred && holder.root_kind != RootKind::Untraced;
    format!(
        "{}held by {}{}{}",
        steps.collect::<String>(),
        root(&holder.root, holder.root_kind),
        offset.unwrap_or_default(),
        if inferred { by.inferred() } else { "" }
    )
}

/// A holder in a few words, to follow "held by".
pub fn keeper(holder: &Holder) -> String {
    let path = holder.path.as_ref().unwrap_or(&holder.root);
    match holder.root_kind {
        RootKind::ReferenceLeak => "a reference leak in an extension".to_owned(),
        RootKind::Garbage => "dead objects that wait for the collector".to_owned(),
        RootKind::Uncollected => "cycles, with the collector turned off".to_owned(),
        _ if holder.language != Language::Native => quoted(path),
        RootKind::Stack if holder.by_field => format!("the local variable {}", quoted(path)),
        kind if holder.by_field => root(path, kind),
        kind => root(&holder.root, kind),
    }
}

/// A holder that a runtime's own references show.
fn by_references(Holder { root, path, root_kind, gained_bytes, .. }: &Holder) -> String {
    let path = path.as_ref().unwrap_or(root);
    let place = match root_kind {
        RootKind::ReferenceLeak => format!(
            "in {} objects that nothing refers to, though their counts are above zero: a reference \
             leak in an extension",
            quoted(root)
        ),
        RootKind::Garbage => "in dead objects that wait for the collector".to_owned(),
        RootKind::Uncollected => "in cycles, and the collector is turned off".to_owned(),
        _ => format!("held by `{}`", clipped(path, 3 * NAME)),
    };
    let gain =
        gained_bytes.filter(|&bytes| bytes > 0).map(|it| format!("; {} of it is new", size(it)));
    place + &gain.unwrap_or_default()
}

pub fn quoted(name: &str) -> String {
    format!("`{}`", clipped(name, NAME))
}

pub fn root(name: &str, kind: RootKind) -> String {
    match kind {
        RootKind::Global => format!("the global {}", quoted(name)),
        RootKind::Tls if !name.starts_with("thread ") && !name.starts_with("threads ") => {
            format!("the thread-local {}", quoted(name))
        }
        RootKind::Tls => format!("the thread-local storage of {}", clipped(name, NAME)),
        RootKind::Stack => format!("the stack of {}", clipped(name, NAME)),
        RootKind::Register => format!("a register of {}", clipped(name, NAME)),
        _ => clipped(name, NAME),
    }
}

/// A root, or one block.
pub fn origin(origin: &Origin, by: By) -> String {
    let block = || format!("a block {}", by.name(&origin.name));
    origin.root_kind.map_or_else(block, |kind| root(&origin.name, kind))
}

/// A root, or a site's blocks.
pub fn origins(origin: &Origin, by: By) -> String {
    let blocks = || format!("blocks {}", by.name(&origin.name));
    origin.root_kind.map_or_else(blocks, |kind| root(&origin.name, kind))
}

pub fn titled(title: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let titles = [title].into_iter().chain(std::iter::repeat(""));
    titles.zip(lines).map(|(title, line)| format!("{title:8} {line}")).collect()
}
