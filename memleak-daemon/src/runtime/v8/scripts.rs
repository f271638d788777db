//! From a place in a function's source to its name, file and line.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    layout::{Layout, small, untagged},
    positions::Position,
};
use crate::{
    model::Language,
    runtime::{lines::Line, memory::Memory},
};

/// Where a script has its source, its name and its first line.
const SOURCE: u64 = 8;
const NAME: u64 = 16;
const FIRST_LINE: u64 = 24;
const LONGEST_SOURCE: u64 = 32 << 20;
const LONGEST_PATH: u64 = 1024;
/// The most ends of lines that are kept, of all scripts.
const MOST_ENDS: usize = 4 << 20;
const NAMELESS: &str = "<anonymous>";

#[derive(Default)]
pub struct Scripts {
    /// By a script's name and its source's length and hash, which stay the same when it moves.
    ends: FxHashMap<(Arc<str>, u64), Box<[u32]>>,
    kept: usize,
}

impl Scripts {
    /// `shared` is a function's description. `None` for a builtin, which has no script.
    pub fn line(
        &mut self,
        memory: &mut impl Memory,
        layout: &Layout,
        shared: u64,
        position: Position,
    ) -> Option<Line> {
        let script = layout.typed(memory, shared, layout.script, layout.types.script)?;
        let name = memory.field(script, NAME);
        let file = layout.text(memory, name, LONGEST_PATH).unwrap_or(NAMELESS.to_owned());
        let file: Arc<str> = file.strip_prefix("file://").unwrap_or(&file).into();
        Some(Line {
            language: Language::Javascript,
            function: Some(
                layout.function_name(memory, shared).as_deref().unwrap_or(NAMELESS).into(),
            ),
            number: position
                .offset()
                .and_then(|offset| self.number(memory, layout, (script, &file), offset)),
            package: package_of(&file).map(Into::into),
            file: Some(file),
        })
    }

    fn number(
        &mut self,
        memory: &mut impl Memory,
        layout: &Layout,
        (script, file): (u64, &Arc<str>),
        offset: u32,
    ) -> Option<u32> {
        if self.kept > MOST_ENDS {
            *self = Self::default();
        }
        let source = memory.field(script, SOURCE);
        let ends = self
            .ends
            .entry((file.clone(), memory.word(untagged(source)? + 8)?))
            .or_insert_with(|| {
                let units = layout.units(memory, source, LONGEST_SOURCE).unwrap_or_default();
                let ends =
                    (0..).zip(&units).filter(|(_, unit)| **unit == u16::from(b'\n')).map(|it| it.0);
                let ends = Box::from_iter(ends.chain([units.len() as u32]).take(MOST_ENDS));
                self.kept += ends.len() + 64;
                ends
            });
        let line = ends.partition_point(|&end| end <= offset);
        (line < ends.len()).then(|| {
            (line as u32 + 1).checked_add_signed(small(memory, script, FIRST_LINE) as i32)
        })?
    }
}

/// The installed package that a file belongs to, or `node` for Node's own.
pub fn package_of(file: &str) -> Option<&str> {
    if file.starts_with("node:") {
        return Language::Javascript.own_package();
    }
    let (_, rest) = file.rsplit_once("/node_modules/")?;
    let folders = if rest.starts_with('@') { 2 } else { 1 };
    Some(rest.match_indices('/').nth(folders - 1).map_or(rest, |(end, _)| &rest[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_package_counts_with_its_scope() {
        let files = ["/srv/app.js", "node:buffer", "/node_modules/a/node_modules/@b/c/lib/d.js"];
        assert_eq!(files.map(package_of), [None, Some("node"), Some("@b/c")]);
    }
}
