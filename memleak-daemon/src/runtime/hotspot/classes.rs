//! The loaded classes: how large their objects are, and where those have their references.

use rustc_hash::FxHashMap;

use super::{fields, vm::Vm};
use crate::model::runtime::is_the_jdks;
use crate::runtime::{
    memory::Memory,
    paths::{ITEM, PathId, Paths, Word},
};

const MOST_CLASSES: usize = 1 << 18;
const MOST_REFERENCES: usize = 4096;
const MOST_ANCESTORS: usize = 64;

pub struct Class {
    pub name: Word,
    /// Tells it from a later class in its place.
    symbol: u64,
    /// An instance's size or, if negative, the form of an array.
    pub layout: i32,
    pub is_the_jdks: bool,
    /// The offsets of an instance's strong references, each with what it adds to a path.
    pub references: Box<[(u32, Option<Word>)]>,
    /// The same for its static fields, which lie in its `Class` object.
    pub statics: Box<[(u32, PathId)]>,
    /// For a soft reference, where it has its target, and the path of that.
    pub soft: Option<(u64, PathId)>,
    /// Whether a number in it may be the address of a block that it owns.
    pub may_own: bool,
    /// Whether it only frees that block, once the owner has been collected.
    pub frees: bool,
    /// The addresses of the pointer to its `Class` object, and of its pool of constants.
    pub mirror: u64,
    pub pool: Option<u64>,
}

#[derive(Default)]
pub struct Classes {
    /// By address.
    pub all: FxHashMap<u64, Class>,
    /// The addresses of the pointers to the loaders.
    pub loaders: Vec<u64>,
    pub paths: Paths,
}

impl Classes {
    pub fn refresh(&mut self, memory: &mut impl Memory, vm: &Vm) {
        let (mut known, mut left) = (std::mem::take(&mut self.all), MOST_CLASSES);
        self.loaders.clear();
        let mut next_loader = vm.pointer(memory, 0, "ClassLoaderDataGraph::_head");
        while let Some(loader) = next_loader.filter(|_| self.loaders.len() < MOST_CLASSES) {
            self.loaders
                .push(vm.word(memory, loader, "ClassLoaderData::_class_loader").unwrap_or(0));
            let mut next = vm.pointer(memory, loader, "ClassLoaderData::_klasses");
            while let Some(address) = next.filter(|_| left > 0) {
                let symbol = vm.word(memory, address, "Klass::_name");
                let mirror = vm.word(memory, address, "Klass::_java_mirror");
                let same = known
                    .remove(&address)
                    .filter(|it| (Some(it.symbol), Some(it.mirror)) == (symbol, mirror));
                let class = same.or_else(|| read(memory, vm, &mut self.paths, address));
                self.all.extend(class.map(|class| (address, class)));
                (next, left) = (vm.pointer(memory, address, "Klass::_next_link"), left - 1);
            }
            next_loader = vm.pointer(memory, loader, "ClassLoaderData::_next");
        }
    }

    pub fn named(&self, name: &str) -> Option<(u64, &Class)> {
        let found =
            self.all.iter().find(|(_, it)| it.is_the_jdks && **self.paths.text(it.name) == *name);
        found.map(|(&address, class)| (address, class))
    }
}

/// `None` until it has its `Class` object, which is made last.
fn read(memory: &mut impl Memory, vm: &Vm, paths: &mut Paths, address: u64) -> Option<Class> {
    let mirror = vm.pointer(memory, address, "Klass::_java_mirror")?;
    let name = vm.class_name(memory, address)?;
    let layout = vm.int(memory, address, "Klass::_layout_helper")? as i32;
    let frees = name == "java.nio.DirectByteBuffer$Deallocator";
    let mut class = Class {
        name: paths.word(&name),
        symbol: vm.word(memory, address, "Klass::_name")?,
        layout,
        is_the_jdks: layout < 0 || is_the_jdks(&name),
        references: Box::default(),
        statics: Box::default(),
        soft: None,
        may_own: layout > 0
            && (!is_the_jdks(&name) || name == "java.nio.DirectByteBuffer" || frees),
        frees,
        mirror,
        pool: None,
    };
    if layout < 0 {
        return Some(class);
    }
    let width = if vm.is_set(memory, "UseCompressedOops") { 4 } else { 8 };
    let names =
        if class.is_the_jdks { FxHashMap::default() } else { field_names(memory, vm, address) };
    let step = |offset: u64| match names.get(&offset) {
        Some(field) => Some(paths.word(&format!(".{field}"))),
        None => (name != "java.lang.String").then_some(ITEM),
    };
    let offsets = references(memory, vm, address, width)?;
    class.references =
        offsets.iter().map(|&it| it as u32).zip(offsets.iter().copied().map(step)).collect();
    class.statics = statics(memory, vm, address, width)?
        .into_iter()
        .map(|(offset, field)| {
            let word = paths.word(&format!("{name}.{field}"));
            (offset as u32, paths.root(word))
        })
        .collect();
    let word = paths.word("<soft references>");
    class.soft = soft_target(memory, vm, address).map(|offset| (offset, paths.root(word)));
    class.pool = vm.pointer(memory, address, "InstanceKlass::_constants");
    Some(class)
}

/// A collection keeps it while there is room.
fn soft_target(memory: &mut impl Memory, vm: &Vm, class: u64) -> Option<u64> {
    let kind = memory.byte(class, vm.get("InstanceKlass::_reference_type")?)?;
    let mut ancestor = (kind != 0).then_some(class)?;
    for _ in 0..MOST_ANCESTORS {
        let parent = vm.pointer(memory, ancestor, "Klass::_super")?;
        if vm.class_name(memory, ancestor)? == "java.lang.ref.SoftReference" {
            return fields::offset_of(memory, vm, parent, "referent");
        }
        ancestor = parent;
    }
    None
}

/// Runs of them are listed after the tables of methods. A weak reference's target is left out.
fn references(memory: &mut impl Memory, vm: &Vm, class: u64, width: u64) -> Option<Vec<u64>> {
    let tables = vm.int(memory, class, "Klass::_vtable_len")?
        + vm.int(memory, class, "InstanceKlass::_itable_len")?;
    let runs = vm.at(class, "InstanceKlass")?.wrapping_add(8 * tables);
    let count = vm.int(memory, class, "InstanceKlass::_nonstatic_oop_map_size")?;
    let run = |nth: u64| {
        let run = memory.field(runs, 8 * nth);
        (0..run >> 32).map(move |field| u64::from(run as u32) + width * field)
    };
    Some((0..count.min(MOST_REFERENCES as u64)).flat_map(run).take(MOST_REFERENCES).collect())
}

/// Those that it has from the user's classes, by offset.
fn field_names(memory: &mut impl Memory, vm: &Vm, mut class: u64) -> FxHashMap<u64, String> {
    let mut names = FxHashMap::default();
    for _ in 0..MOST_ANCESTORS {
        if vm.class_name(memory, class).is_none_or(|name| is_the_jdks(&name)) {
            break;
        }
        for field in
            fields::declared(memory, vm, class).into_iter().flatten().filter(|it| !it.is_static)
        {
            names.extend(field.name(memory, vm, class).map(|name| (field.offset, name)));
        }
        class = vm.word(memory, class, "Klass::_super").unwrap_or(0);
    }
    names
}

/// The references come first among the static fields.
fn statics(
    memory: &mut impl Memory,
    vm: &Vm,
    class: u64,
    width: u64,
) -> Option<Vec<(u64, String)>> {
    let count = vm.short(memory, class, "InstanceKlass::_static_oop_field_count")?;
    let mut fields = if count == 0 { Vec::new() } else { fields::declared(memory, vm, class)? };
    fields.retain(|field| field.is_static);
    let first = fields.iter().map(|field| field.offset).min().unwrap_or(0);
    fields.retain(|field| field.offset < first + width * count);
    Some(
        fields
            .iter()
            .map(|it| (it.offset, it.name(memory, vm, class).unwrap_or_default()))
            .collect(),
    )
}
