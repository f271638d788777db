//! Tells whether a block holds an object, and of which class.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    layout::{BASIC_SIZE, CLASS, Layout},
    objects::LONGEST_NAME,
};
use crate::runtime::memory::Memory;

/// How many addresses are remembered, as classes or as none. Past it, most are read again.
const MOST_KNOWN: usize = 1 << 17;
/// The most base classes that are followed, and the most members read of each.
const DEEPEST: usize = 32;
const MOST_MEMBERS: u64 = 256;

/// Offsets in a class, the same in every version.
const NAME: u64 = 24;
const ITEM_SIZE: u64 = 40;
const FLAGS: u64 = 168;
const WEAK_OFFSET: u64 = 208;
const MEMBERS: u64 = 240;
const BASE: u64 = 256;
const DICT: u64 = 264;
const DICT_OFFSET: u64 = 288;
/// The size of a member's description, and the kinds of member that hold an object.
const MEMBER: u64 = 40;
const OBJECT_MEMBERS: [u32; 2] = [6, 16];

const LOWEST_ADDRESS: u32 = 1 << 22;

const INLINE_VALUES: u64 = 1 << 2;
const MANAGED_WEAKREF: u64 = 1 << 3;
const MANAGED_DICT: u64 = 1 << 4;
const HEAP_CLASS: u64 = 1 << 9;
const READY: u64 = 1 << 12;
const COLLECTED: u64 = 1 << 14;
const METACLASS: u64 = 1 << 31;
/// What the debugging hooks of `-X dev` put before a large block, and then before any object's.
const GUARDS: [u64; 2] = [0xfdfd_fdfd_fdfd_fd00 | b'r' as u64, 0xfdfd_fdfd_fdfd_fd00 | b'o' as u64];

/// The built-in class that decides what an object refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It refers to nothing.
    Plain,
    Tuple,
    List,
    Dict,
    Set,
    Deque,
    Module,
    Function,
    Frame,
    Generator,
    Code,
    Weak,
    Cache,
    Other,
}

impl Kind {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "tuple" => Self::Tuple,
            "list" => Self::List,
            "dict" => Self::Dict,
            "set" | "frozenset" => Self::Set,
            "collections.deque" => Self::Deque,
            "module" => Self::Module,
            "function" => Self::Function,
            "frame" => Self::Frame,
            "generator" | "coroutine" | "async_generator" => Self::Generator,
            "code" => Self::Code,
            "functools._lru_cache_wrapper" => Self::Cache,
            "weakref" | "weakproxy" | "weakcallableproxy" => Self::Weak,
            _ if name.starts_with("weakref.") => Self::Weak,
            _ => return None,
        })
    }
}

pub struct Class {
    /// With its module, unless it is built in.
    pub name: Arc<str>,
    flags: u64,
    /// How far into its block an instance begins.
    prefix: u64,
    /// Where its bare name is. Another class that takes its address has another.
    identity: u64,
}

/// Where a class's instances keep their references.
pub struct Anatomy {
    pub kind: Kind,
    /// Whether the collector looks into them.
    pub is_collected: bool,
    pub basic_size: u64,
    pub item_size: u64,
    /// The size of the built-in part that `kind` describes.
    pub known_size: u64,
    /// Offsets, each with the address of its name.
    pub members: Vec<(u64, u64)>,
    /// A negative offset is from the end of the object.
    pub dict: Option<i64>,
    pub weak_list: u64,
    /// If the attributes lie in an array: its keys, and whether it follows the object.
    pub shared_keys: Option<(u64, bool)>,
}

#[derive(Clone, Copy)]
pub struct Object {
    pub address: u64,
    pub class: u64,
    pub references: u32,
}

pub struct Classes {
    layout: Layout,
    /// Each with whether it has been checked in this census.
    known: FxHashMap<u64, (Option<Class>, bool)>,
}

impl Classes {
    pub fn new(layout: Layout) -> Self {
        Self { layout, known: FxHashMap::default() }
    }

    /// Classes may have been freed, and others made.
    pub fn doubt(&mut self) {
        self.known.retain(|_, (class, checked)| std::mem::take(checked) && class.is_some());
    }

    pub fn get(&self, address: u64) -> Option<&Class> {
        self.known.get(&address)?.0.as_ref()
    }

    /// One that waits on a free list has no reference, and is none.
    #[inline]
    pub fn object_in(&mut self, memory: &mut impl Memory, block: u64, size: u64) -> Option<Object> {
        let mut guard = 0;
        for mark in GUARDS {
            guard += 16 * u64::from(memory.word(block.wrapping_add(guard + 8))? == mark);
        }
        [0, 16, 32].into_iter().take_while(|prefix| guard + prefix + 16 <= size).find_map(
            |prefix| {
                let address = block.wrapping_add(guard + prefix);
                // The top quarter may have flags.
                let references = u32::try_from(memory.word(address)? & !(0xffff << 48)).ok()?;
                let class = memory.field(address, CLASS);
                let is_plausible = references != 0 && class.is_multiple_of(8) && class >> 16 != 0;
                // In a program at a fixed address, a pointer is as small as a count may be.
                let mut is_pointer = || {
                    references >= LOWEST_ADDRESS
                        && references % 8 == 0
                        && memory.word(references.into()).is_some()
                };
                (is_plausible
                    && class >> 47 == 0
                    && !is_pointer()
                    && self.check(memory, class)?.prefix == prefix)
                    .then_some(Object { address, class, references })
            },
        )
    }

    #[inline]
    fn check(&mut self, memory: &mut impl Memory, address: u64) -> Option<&Class> {
        if self.known.len() >= MOST_KNOWN {
            self.known.retain(|_, (class, _)| class.is_some());
            self.known.retain(|address, _| address & 0x100 == 0);
        }
        let (class, checked) = self.known.entry(address).or_default();
        if !std::mem::replace(checked, true)
            && class.as_ref().is_none_or(|it| it.identity != memory.field(address, NAME))
        {
            *class = read(&self.layout, memory, address);
        }
        class.as_ref()
    }

    pub fn anatomy(&self, memory: &mut impl Memory, address: u64) -> Option<Anatomy> {
        let (class, mut members, mut base) = (self.get(address)?, Vec::new(), address);
        let mut known = None;
        for _ in 0..DEEPEST {
            let first = memory.field(base, MEMBERS);
            for member in (0..MOST_MEMBERS).map(|nth| first.wrapping_add(nth * MEMBER)) {
                let name @ 1.. = memory.field(member, 0) else { break };
                let holds_object = OBJECT_MEMBERS.contains(&(memory.field(member, 8) as u32));
                members.extend(holds_object.then(|| (memory.field(member, 16), name)));
            }
            let kind = bare_name(memory, base).and_then(|name| Kind::named(&name));
            // A class that was written in Python has a bare name too, which may be any.
            let is_built_in = memory.field(base, FLAGS) & HEAP_CLASS == 0
                || matches!(kind, Some(Kind::Deque | Kind::Cache));
            known =
                known.or(kind.filter(|_| is_built_in).zip(Some(memory.field(base, BASIC_SIZE))));
            base = memory.field(base, BASE);
            if base == 0 {
                break;
            }
        }
        members.sort_unstable();
        members.dedup_by_key(|member| member.0);
        let is_plain = ["str", "bytes", "int", "float"].contains(&&*class.name);
        let (kind, known_size) =
            known.unwrap_or((if is_plain { Kind::Plain } else { Kind::Other }, 16));
        let is_managed = self.layout.minor >= 11 && class.flags & MANAGED_DICT != 0;
        let is_inline = self.layout.minor >= 13 && class.flags & INLINE_VALUES != 0;
        Some(Anatomy {
            kind,
            is_collected: class.flags & COLLECTED != 0,
            basic_size: memory.field(address, BASIC_SIZE),
            item_size: memory.field(address, ITEM_SIZE),
            known_size,
            members,
            dict: Some(memory.field(address, DICT_OFFSET) as i64)
                .filter(|&it| it != 0 && !is_managed),
            weak_list: memory.field(address, WEAK_OFFSET),
            shared_keys: is_managed
                .then(|| (memory.field(address, self.layout.shared_keys), is_inline)),
        })
    }
}

fn bare_name(memory: &mut impl Memory, class: u64) -> Option<String> {
    let name = memory.field(class, NAME);
    memory.c_text(name, LONGEST_NAME as usize)
}

#[cold]
fn read(layout: &Layout, memory: &mut impl Memory, address: u64) -> Option<Class> {
    let meta = memory.word(address.wrapping_add(CLASS))?;
    // The classes of classes lead to `type`, which is its own.
    let mut chain = std::iter::successors(Some(meta), |&it| memory.word(it.wrapping_add(CLASS)));
    let top = chain.nth(4)?;
    let flags = memory.field(address, FLAGS);
    let is_class = memory.field(top, CLASS) == top && memory.field(meta, FLAGS) & METACLASS != 0;
    if !is_class || flags & READY == 0 {
        return None;
    }
    let mut name = bare_name(memory, address)?;
    if flags & HEAP_CLASS != 0 && !name.contains('.') {
        let dict = memory.field(address, DICT);
        let module =
            layout.look_up(memory, dict, "__module__").and_then(|it| layout.name(memory, it));
        name =
            module.filter(|it| it != "builtins").map_or(name.clone(), |it| format!("{it}.{name}"));
    }
    let managed = match layout.minor {
        ..11 => 0,
        11 => MANAGED_DICT,
        12.. => MANAGED_DICT | MANAGED_WEAKREF,
    };
    let prefix = 16 * (u64::from(flags & COLLECTED != 0) + u64::from(flags & managed != 0));
    Some(Class { name: name.into(), flags, prefix, identity: memory.field(address, NAME) })
}
