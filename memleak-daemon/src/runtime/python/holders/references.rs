//! Reads what each object refers to, and by which name.
//!
//! Containers and attributes are read exactly. In the rest of an object, any word may be a reference.

use rustc_hash::FxHashMap;

use super::{
    graph::{Content, Graph, NodeId},
    paths::{Step, Way},
};
use crate::runtime::{
    memory::{Memory, Paged},
    python::{
        classes::{Anatomy, Classes, Kind},
        layout::{CLASS, LENGTH, Layout},
        objects::{DICT_KEYS, DICT_VALUES},
    },
};
use crate::spans::Span;

const LIST_ITEMS: u64 = 24;
const SET_MASK: u64 = 32;
const SET_TABLE: u64 = 40;
/// A deque's first block, and the place of its first item in that. A block has a link, so many
/// items, and the link to the next.
const DEQUE_BLOCK: u64 = 24;
const DEQUE_START: u64 = 40;
const DEQUE_ITEMS: u64 = 64;
/// Before an object, from 3.11 on: its dict; and in 3.11, its array of attributes.
const MANAGED_DICT: u64 = 24u64.wrapping_neg();
const MANAGED_VALUES: u64 = 32u64.wrapping_neg();
/// The most variables that are read of a frame or a closure.
const MOST_VARIABLES: u64 = 1024;
/// A container with so many items is large. Its table takes at most that many bytes for each, with
/// those that were deleted.
const LARGE: u64 = 64;
const MOST_PER_ITEM: u64 = 1024;
const TRIES: usize = 3;

pub fn read(graph: &mut Graph, memory: &mut Paged, layout: &Layout, classes: &mut Classes) {
    let mut anatomies = FxHashMap::default();
    for (block, node) in graph.blocks.iter().zip(&mut graph.nodes) {
        if let Some(object) = classes.object_in(memory, block.address, block.size)
            && let Some(Anatomy { kind, is_collected, .. }) = *anatomies
                .entry(object.class)
                .or_insert_with(|| classes.anatomy(memory, object.class))
        {
            let prefix = (object.address - block.address) as u8;
            node.content = Content::Object { kind, prefix, is_collected };
            node.references = object.references;
        }
    }
    for node in 0..graph.nodes.len() as NodeId {
        if !matches!(graph.nodes[node as usize].content, Content::Object { kind: Kind::Plain, .. })
            && let Some(object) = graph.object(node)
            && let Some((&class, Some(anatomy))) =
                anatomies.get_key_value(&memory.field(object, CLASS))
        {
            Reading { graph, memory, layout, node, object, class, read: Vec::new() }.all(anatomy);
        }
    }
}

/// The address and the name of each variable of a frame.
pub fn variables(layout: &Layout, memory: &mut Paged, frame: u64) -> Vec<(u64, u64)> {
    let code = untagged(memory.field(frame, layout.frame.code));
    let names = memory.field(code, layout.code.locals);
    let (count, first) = (memory.field(names, LENGTH), frame.wrapping_add(layout.frame.locals));
    let each = |nth: u64| (first.wrapping_add(8 * nth), layout.item(memory, names, nth));
    (0..count.min(MOST_VARIABLES)).map(each).collect()
}

/// From 3.14 on, the references in a frame have flags in their low bits.
pub fn untagged(reference: u64) -> u64 {
    reference & !7
}

struct Reading<'a, 'b, 'c> {
    graph: &'a mut Graph,
    memory: &'a mut Paged<'b, 'c>,
    layout: &'a Layout,
    node: NodeId,
    object: u64,
    class: u64,
    /// The offsets that have been read. No reference may count twice.
    read: Vec<u64>,
}

impl Reading<'_, '_, '_> {
    fn all(&mut self, anatomy: &Anatomy) {
        let Anatomy { kind, basic_size, item_size, known_size, .. } = *anatomy;
        let length = self.get(LENGTH);
        let size =
            item_size.saturating_mul((length as i64).unsigned_abs()).saturating_add(basic_size);
        if let Some(offset) = anatomy.dict {
            let end = if offset < 0 { size.wrapping_add(7) & !7 } else { 0 };
            self.named(end.wrapping_add_signed(offset), Step::NAMESPACE);
        }
        anatomy
            .shared_keys
            .inspect(|&(keys, inline)| self.attributes(keys, inline.then_some(basic_size)));
        let (mut unread, mut step) = (16..basic_size, Step::SAME);
        match kind {
            Kind::Tuple => {
                let items = self.object + self.layout.tuple_items..self.graph.end(self.node);
                self.items(items, length, 8);
            }
            Kind::List => self.table(LIST_ITEMS, |own, items| {
                let length = own.get(LENGTH);
                own.items(items, length, 8)
            }),
            Kind::Set => self.table(SET_TABLE, |own, table| {
                let mask = own.get(SET_MASK);
                own.items(table, mask.saturating_add(1), 16)
            }),
            Kind::Dict => match self.part(DICT_VALUES) {
                0 => self.table(DICT_KEYS, Self::entries),
                values => {
                    let keys = self.get(DICT_KEYS);
                    self.values(keys, values, Way::Key);
                }
            },
            Kind::Function => self.function(),
            Kind::Frame if self.layout.frame.in_generator.is_none() => self.frame(0),
            Kind::Generator => _ = self.layout.frame.in_generator.inspect(|&at| self.frame(at)),
            Kind::Deque => self.deque(length),
            Kind::Cache => step = Step::new(Way::Cache, 0),
            _ => {}
        }
        match kind {
            Kind::Tuple => unread = 0..0,
            Kind::List | Kind::Set | Kind::Dict | Kind::Deque | Kind::Weak => {
                unread.start = known_size
            }
            Kind::Code => {}
            // A generator has no length, and what follows it is its frame.
            Kind::Generator | Kind::Frame if item_size > 0 => unread.end = u64::MAX,
            _ => unread.end = size,
        }
        for &(offset, name) in &anatomy.members {
            // A named tuple's members are its items.
            if kind != Kind::Tuple {
                self.named(offset, Step::new(Way::Member, name));
            }
        }
        let end = unread.end.min(self.graph.end(self.node) - self.object);
        let words = self.graph.allow(end.saturating_sub(unread.start) / 8);
        for offset in (0..words).map(|nth| unread.start + 8 * nth) {
            if offset != anatomy.weak_list && !self.read.contains(&offset) {
                let word = self.get(offset);
                self.graph.link(
                    self.node,
                    if kind == Kind::Generator { untagged(word) } else { word },
                    step,
                );
            }
        }
    }

    fn get(&mut self, offset: u64) -> u64 {
        self.memory.field(self.object, offset)
    }

    fn named(&mut self, offset: u64, step: Step) {
        if !self.read.contains(&offset) {
            self.read.push(offset);
            let word = self.get(offset);
            self.graph.link(self.node, untagged(word), step);
        }
    }

    fn part(&mut self, offset: u64) -> u64 {
        let block = self.get(offset);
        self.graph.own(self.node, block);
        block
    }

    /// Has a container's table read, within what it may span.
    ///
    /// The process runs on. A small container may be gone, and its table be anything, so that ends
    /// with its block. One that is large, or has moved, is read afresh until it has stayed put and
    /// `read` has found all of it.
    fn table(&mut self, offset: u64, read: impl Fn(&mut Self, Span) -> bool) {
        let (table, length) =
            (self.part(offset), self.get(if offset == SET_TABLE { SET_MASK } else { LENGTH }));
        match self.graph.block_at(table) {
            Some(block) if length < LARGE => {
                read(self, table..self.graph.end(block));
                return;
            }
            None if length == 0 => return,
            _ => {}
        }
        let mut whole = None;
        for _ in 0..TRIES {
            self.memory.pages.forget(self.object..self.object.saturating_add(SET_TABLE + 8));
            let table = self.get(offset);
            let is_alive = self.get(0) as u32 != 0 && self.get(CLASS) == self.class;
            if !is_alive || whole == Some(table) {
                return;
            }
            let span = table
                ..table.saturating_add(length.saturating_add(LARGE).saturating_mul(MOST_PER_ITEM));
            self.memory.pages.forget(span.start..span.end.min(1 << 56));
            whole = read(self, span).then_some(table);
            if whole.is_none() {
                // It may have moved to where nothing was mapped when the census began.
                self.memory.pages.remap_sparingly();
            }
        }
        self.graph.is_torn |= whole.is_none() && length >= LARGE;
    }

    /// Returns whether their memory was all there.
    fn items(&mut self, span: Span, count: u64, size: usize) -> bool {
        for address in span.step_by(size).take(count as usize) {
            let Some(item) = self.memory.word(address) else { return false };
            if self.graph.allow(1) == 0 {
                break;
            }
            self.graph.link(self.node, item, Step::ITEM);
        }
        true
    }

    fn deque(&mut self, mut left: u64) {
        let (mut block, mut first) =
            (self.get(DEQUE_BLOCK), self.get(DEQUE_START).min(DEQUE_ITEMS));
        while block != 0 && self.graph.allow(1) > 0 {
            self.graph.own(self.node, block);
            let (count, link) =
                (left.min(DEQUE_ITEMS - first), block.wrapping_add(8 + 8 * DEQUE_ITEMS));
            self.items(block.wrapping_add(8 + 8 * first)..link, count, 8);
            (left, first) = (left - count, 0);
            block = if left == 0 { 0 } else { self.memory.field(link, 0) };
        }
    }

    /// The same for a dict's keys and values.
    fn entries(&mut self, keys: Span) -> bool {
        let entries = self.layout.entries(self.memory, keys.start);
        for nth in 0..entries.before(keys.end) {
            let Some(key) = entries.key(self.memory, nth) else { return false };
            if self.graph.allow(1) == 0 {
                break;
            }
            let value = entries.value(self.memory, nth);
            self.graph.link(self.node, key, Step::ITEM);
            self.graph.link(self.node, value, Step::new(Way::Key, key));
        }
        self.memory.word(keys.start).is_some()
    }

    /// An array of values, whose keys belong to the class.
    fn values(&mut self, keys: u64, block: u64, way: Way) {
        let entries = self.layout.entries(self.memory, keys);
        let room = self.graph.block_at(block).map_or(0, |it| (self.graph.end(it) - block) / 8);
        for nth in 0..self.graph.allow(entries.count.min(room)) {
            let key = entries.key(self.memory, nth).unwrap_or(0);
            let value = self.memory.field(self.layout.values(block), 8 * nth);
            self.graph.link(self.node, value, Step::new(way, key));
        }
    }

    /// From 3.11 on, an instance gets a dict only when one is asked for.
    fn attributes(&mut self, keys: u64, inline: Option<u64>) {
        let dict = self.get(MANAGED_DICT);
        let values = match (self.layout.minor, inline) {
            (11, _) => self.part(MANAGED_VALUES),
            (12, _) if dict & 1 != 0 => {
                self.graph.own(self.node, dict.wrapping_add(1));
                return self.values(keys, dict.wrapping_add(1), Way::Attribute);
            }
            (_, Some(offset)) if dict == 0 => self.object.wrapping_add(offset),
            _ => 0,
        };
        self.graph.link(self.node, dict, Step::NAMESPACE);
        if values != 0 {
            self.values(keys, values, Way::Attribute);
        }
    }

    fn function(&mut self) {
        self.named(self.layout.defaults, Step::new(Way::Defaults, 0));
        let (cells, code) = (self.get(self.layout.closure), self.get(self.layout.function_code));
        if cells == 0 {
            return;
        }
        let names = self.memory.field(code, self.layout.code.free);
        let count = self.memory.field(cells, LENGTH).min(MOST_VARIABLES);
        let first = self.memory.field(names, LENGTH).wrapping_sub(count);
        for nth in 0..self.graph.allow(count) {
            let name = self.layout.item(self.memory, names, first.wrapping_add(nth));
            let cell = self.layout.item(self.memory, cells, nth);
            self.graph.link(self.node, cell, Step::new(Way::Closure, name));
        }
    }

    fn frame(&mut self, offset: u64) {
        let variables = variables(self.layout, self.memory, self.object.wrapping_add(offset));
        self.graph.allow(variables.len() as u64);
        for (address, name) in variables {
            self.named(address.wrapping_sub(self.object), Step::new(Way::Local, name));
        }
    }
}
