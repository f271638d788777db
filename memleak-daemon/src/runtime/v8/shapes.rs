//! What a map says of its objects: their name, their size, and which of their words may be references.

use std::ops::Range;

use super::{
    layout::{ELEMENTS, FIRST_OBJECT, LENGTH, Layout, MAP_TYPE, STRINGS, small},
    names::{FORM, ONE_BYTE, PLAIN, STRING_BODY, STRING_LENGTH},
};
use crate::runtime::{
    memory::Memory,
    paths::{Paths, Word},
};

/// Where a map has its objects' size in words, and their constructor or else an earlier map.
const MAP_WORDS: u64 = 8;
const CONSTRUCTOR: u64 = 32;
const MOST_MAPS: usize = 1100;
/// A list of properties has a hash above its length, and a list of descriptors three words each.
const PROPERTIES_MASK: u64 = 0x3ff;
const DESCRIPTOR: u64 = 24;

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: Word,
    pub kind: u64,
    /// Zero if it depends on the object.
    size: u64,
}

impl Shape {
    /// `None` unless it is a map.
    pub fn read(
        memory: &mut impl Memory,
        layout: &Layout,
        paths: &mut Paths,
        map: u64,
    ) -> Option<Self> {
        let types = &layout.types;
        layout.object(memory, map + 1).filter(|it| it.1 == types.map)?;
        let (kind, size) = (memory.short(map, MAP_TYPE)?, 8 * memory.byte(map, MAP_WORDS)?);
        let name = match kind {
            _ if STRINGS.contains(&kind) => "string",
            _ if types.functions.contains(&kind) => "function",
            FIRST_OBJECT.. => &constructor(memory, layout, map).unwrap_or("Object".to_owned()),
            _ if kind == types.number => "number",
            _ if types.contexts.contains(&kind) => "(closures' variables)",
            _ if types.arrays.contains(&kind)
                || [types.doubles, types.properties].contains(&kind) =>
            {
                "(elements and tables)"
            }
            _ => "(V8's own)",
        };
        Some(Self { name: paths.word(name), kind, size })
    }

    /// An object's size, and the offsets in it that may hold objects. `None` for code and the like,
    /// which hold nothing of the program's.
    pub fn measure(
        self,
        memory: &mut impl Memory,
        layout: &Layout,
        object: u64,
    ) -> Option<(u64, Range<u64>)> {
        let (types, kind) = (&layout.types, self.kind);
        let (size, holds) = match kind {
            _ if kind == types.code || kind == types.instructions => return None,
            _ if self.size != 0 => (self.size, kind != types.number && !types.weak.contains(&kind)),
            _ if STRINGS.contains(&kind) && kind & FORM == PLAIN => (
                STRING_BODY
                    + (memory.int(object, STRING_LENGTH)? << u8::from(kind & ONE_BYTE == 0)),
                false,
            ),
            _ if types.arrays.contains(&kind)
                || types.contexts.contains(&kind)
                || kind == types.doubles =>
            {
                (
                    ELEMENTS + 8 * small(memory, object, LENGTH),
                    kind != types.doubles && Some(kind) != types.weak_table,
                )
            }
            _ if kind == types.bytes => (ELEMENTS + small(memory, object, LENGTH), false),
            _ if kind == types.properties => {
                (ELEMENTS + 8 * (small(memory, object, LENGTH) & PROPERTIES_MASK), true)
            }
            _ if kind == types.descriptors => {
                (DESCRIPTOR * (1 + memory.short(object, LENGTH)?), true)
            }
            _ => return None,
        };
        Some((size.next_multiple_of(8), 0..if holds { size } else { 0 }))
    }
}

fn constructor(memory: &mut impl Memory, layout: &Layout, mut map: u64) -> Option<String> {
    for _ in 0..MOST_MAPS {
        match layout.at(memory, map, CONSTRUCTOR)? {
            (earlier, kind) if kind == layout.types.map => map = earlier,
            (function, FIRST_OBJECT..) => {
                let shared = layout.typed(memory, function, layout.shared, layout.types.shared)?;
                return layout.function_name(memory, shared);
            }
            _ => break,
        }
    }
    None
}
