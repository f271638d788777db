//! Types, each read when it is first asked for.

use std::{
    cell::{OnceCell, RefCell},
    hash::BuildHasher,
    rc::Rc,
};

use gimli::{DW_AT_type, UnitOffset};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    file::{At, Entry, File, Unit, text},
    outline::{Fixed, is_record},
    search::Index,
    sections::Shelf,
};
use crate::{spans, target::Image};

const MOST_TYPES: usize = 1 << 16;
const MOST_MEMBERS: usize = 4096;
/// Of typedefs, qualifiers and arrays around a type.
const DEEPEST: usize = 32;
pub const WORD: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    pub(super) image: usize,
    pub(super) at: At,
    pub(super) form: Form,
}

/// libstdc++ links its nodes by a base class, so their real types are made up from the element's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Itself,
    /// So many words of links, and then the element.
    Node(u8),
    /// A pointer to such a node.
    Link(u8),
}

#[derive(Debug, Default)]
pub struct Type {
    /// With its namespaces. Empty unless it is a record that has a name, or is in a scope that has.
    pub name: String,
    pub size: u64,
    /// Zero unless it is stated, or that of a number.
    pub(super) alignment: u64,
    pub shape: Shape,
    /// The same for a record in every unit. Zero for any other type.
    pub key: u64,
}

#[derive(Debug, Default)]
pub enum Shape {
    /// A number, or a type that is not known.
    #[default]
    Plain,
    Pointer(Option<Id>),
    /// With how many elements it has; zero if that is left open.
    Array(Id, u64),
    Record(Record),
}

#[derive(Debug, Default)]
pub struct Record {
    /// Those of a union, and a Rust enum's variants, overlap.
    pub(super) members: Vec<Member>,
    /// Its template's.
    pub(super) parameters: Vec<Id>,
    /// For the type of a Rust vtable: that of its objects.
    pub(super) implementor: Option<Id>,
}

#[derive(Debug)]
pub(super) struct Member {
    /// Empty for a base class, and for an anonymous union.
    pub name: String,
    pub offset: u64,
    pub id: Id,
}

/// A file's place, and a type's name and scopes there.
type Declared = (usize, String, Vec<String>);

/// Those of all a process's files.
pub struct Types<'a> {
    shelf: &'a Shelf<'a>,
    indexes: Vec<OnceCell<Option<Index<'a>>>>,
    known: RefCell<FxHashMap<Id, Rc<Type>>>,
    definitions: RefCell<FxHashMap<Declared, Option<At>>>,
}

impl<'a> Types<'a> {
    pub fn new(shelf: &'a Shelf<'a>) -> Self {
        let indexes = shelf.images.iter().map(|_| OnceCell::new()).collect();
        Self { shelf, indexes, known: RefCell::default(), definitions: RefCell::default() }
    }

    pub(super) fn index(&self, image: usize) -> Option<&Index<'a>> {
        let Image { span, bias, tls_size, .. } = &self.shelf.images[image];
        let addresses = span.start.wrapping_sub(*bias).max(1)..span.end.wrapping_sub(*bias);
        let open = || Some(Index::new(File::open(self.shelf, image)?, addresses, *tls_size));
        self.indexes[image].get_or_init(open).as_ref()
    }

    /// The place of the file that has one of the process's addresses, and the address in that.
    pub(super) fn image_at(&self, address: u64) -> Option<(usize, u64)> {
        let images = self.shelf.images;
        let image = spans::find(images, address, |image| &image.span)?;
        Some((images.element_offset(image)?, address.wrapping_sub(image.bias)))
    }

    fn variable(&self, image: usize, place: Fixed) -> Option<Id> {
        let index = self.index(image)?;
        Some(Id { image, at: index.file.type_of(index.variable(place)?)?, form: Form::Itself })
    }

    /// Of the variable that starts at one of the process's addresses.
    pub fn global(&self, address: u64) -> Option<Id> {
        let (image, address) = self.image_at(address)?;
        self.variable(image, Fixed::Address(address))
    }

    /// Of the program's own variable at an offset in its thread-local storage.
    pub fn thread_local(&self, offset: u64) -> Option<Id> {
        let program = self.shelf.images.iter().position(|image| image.is_program)?;
        self.variable(program, Fixed::ThreadLocal(offset))
    }

    /// The C++ class that has this vtable and, as the demangler spells it, this name.
    pub fn class(&self, vtable: u64, name: &str) -> Option<Id> {
        let (image, _) = self.image_at(vtable)?;
        let mut parts = split_scopes(name);
        parts.retain(|part| part != "(anonymous namespace)");
        parts.reverse();
        let (name, scopes) = parts.split_first()?;
        Some(Id { image, at: self.definition(image, name, scopes)?, form: Form::Itself })
    }

    /// The Rust type behind a trait object with this vtable.
    pub fn implementor(&self, vtable: u64) -> Option<Id> {
        self.get(self.global(vtable)?).record()?.implementor
    }

    fn definition(&self, image: usize, name: &str, scopes: &[String]) -> Option<At> {
        let mut known = self.definitions.borrow_mut();
        let seek = || self.index(image)?.definition(name, scopes);
        *known.entry((image, name.to_owned(), scopes.to_vec())).or_insert_with(seek)
    }

    pub fn get(&self, id: Id) -> Rc<Type> {
        self.get_within(id, DEEPEST)
    }

    fn get_within(&self, id: Id, depth: usize) -> Rc<Type> {
        if let Some(known) = self.known.borrow().get(&id) {
            return known.clone();
        }
        if self.known.borrow().len() >= MOST_TYPES || depth == 0 {
            return Rc::default();
        }
        let read = Rc::new(self.read(id, depth - 1).unwrap_or_default());
        self.known.borrow_mut().insert(id, read.clone());
        read
    }

    fn read(&self, id: Id, depth: usize) -> Option<Type> {
        let pointer =
            |to| Type { size: WORD, alignment: WORD, shape: Shape::Pointer(to), ..Type::default() };
        match id.form {
            Form::Link(links) => return Some(pointer(Some(Id { form: Form::Node(links), ..id }))),
            Form::Node(links) => return self.node(id, links),
            Form::Itself => {}
        }
        let file = &self.index(id.image)?.file;
        let ((mut unit, mut entry), mut alias) = (file.entry(id.at)?, None);
        for _ in 0..DEEPEST {
            let inner = unit.follow(&entry, DW_AT_type).map(|at| Id { at, ..id });
            match entry.tag() {
                gimli::DW_TAG_typedef => alias = Some((unit, entry)),
                gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type => {}
                gimli::DW_TAG_pointer_type
                | gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type => {
                    let target = inner.and_then(|it| file.entry(it.at));
                    let is_code =
                        target.is_some_and(|it| it.1.tag() == gimli::DW_TAG_subroutine_type);
                    return (!is_code).then(|| pointer(inner));
                }
                gimli::DW_TAG_array_type => {
                    let (element, count) = (inner?, count(&unit, entry.offset()));
                    let size = self.get_within(element, depth).size.checked_mul(count)?;
                    return Some(Type {
                        size,
                        shape: Shape::Array(element, count),
                        ..Type::default()
                    });
                }
                tag if is_record(tag) => return self.record(id, file, (unit, entry), alias),
                _ => {
                    let size = number(&entry, gimli::DW_AT_byte_size)?;
                    return Some(Type { size, alignment: size, ..Type::default() });
                }
            }
            (unit, entry) = file.entry(inner?.at)?;
        }
        None
    }

    /// One with no name goes by the typedef that is its `alias`.
    fn record(
        &self,
        id: Id,
        file: &File<'a>,
        (mut unit, mut entry): (Rc<Unit<'a>>, Entry<'a>),
        alias: Option<(Rc<Unit<'a>>, Entry<'a>)>,
    ) -> Option<Type> {
        let names = file.origins(unit.at(entry.offset())).chain(alias);
        let named = names.filter_map(|it| Some((file.name(&it.0, &it.1)?, it))).next();
        let (name, (home, own)) = named.unwrap_or((String::new(), (unit.clone(), entry.clone())));
        let scopes = Vec::from_iter(file.outline(&home).around(own.offset()).map(text));
        if entry.has_attr(gimli::DW_AT_declaration) && !name.is_empty() {
            (unit, entry) = file.entry(self.definition(id.image, &name, &scopes)?)?;
        }
        let size = number(&entry, gimli::DW_AT_byte_size)?;
        let name = Vec::from_iter(scopes.into_iter().rev().chain([name])).join("::");
        let is_anonymous = name.is_empty() || name.ends_with("::");
        let key =
            FxBuildHasher.hash_one((&name, size, is_anonymous.then_some(unit.at(entry.offset()))))
                | 1;
        let implementor =
            unit.follow(&entry, gimli::DW_AT_containing_type).map(|at| Id { at, ..id });
        let record = Record { implementor, ..members(id, file, &unit, entry.offset())? };
        let alignment = number(&entry, gimli::DW_AT_alignment).unwrap_or(0);
        Some(Type { name, size, alignment, shape: Shape::Record(record), key })
    }

    fn node(&self, id: Id, links: u8) -> Option<Type> {
        let (element, header) = (Id { form: Form::Itself, ..id }, u64::from(links) * WORD);
        let offset = header.checked_next_multiple_of(self.alignment(element, &mut 256))?;
        let member = |offset, id| Member { name: String::new(), offset, id };
        let link = |offset| member(offset, Id { form: Form::Link(links), ..id });
        let members = (0..header).step_by(WORD as usize).map(link).chain([member(offset, element)]);
        Some(Type {
            name: "std::node".to_owned(),
            size: offset.checked_add(self.get(element).size)?,
            shape: Shape::Record(Record { members: members.collect(), ..Record::default() }),
            key: FxBuildHasher.hash_one(id) | 1,
            ..Type::default()
        })
    }

    /// `fuel` is how many more types it may look at.
    fn alignment(&self, id: Id, fuel: &mut u32) -> u64 {
        let Some(left) = fuel.checked_sub(1) else { return 1 };
        *fuel = left;
        let kind = self.get(id);
        let within = match &kind.shape {
            Shape::Array(element, _) => self.alignment(*element, fuel),
            Shape::Record(it) => {
                it.members.iter().map(|it| self.alignment(it.id, fuel)).max().unwrap_or(1)
            }
            _ => 1,
        };
        within.max(kind.alignment)
    }
}

impl Type {
    pub fn record(&self) -> Option<&Record> {
        if let Shape::Record(record) = &self.shape { Some(record) } else { None }
    }
}

fn number(entry: &Entry, attribute: gimli::DwAt) -> Option<u64> {
    entry.attr_value(attribute)?.udata_value()
}

/// Calls `visit` with what lies within an entry, and with how deep that is, from one.
fn within<'a>(
    unit: &Unit<'a>,
    offset: UnitOffset,
    mut visit: impl FnMut(&Entry<'a>, isize),
) -> Option<()> {
    let mut entries = unit.unit.entries_at_offset(offset).ok()?;
    entries.next_dfs().ok()?;
    for _ in 0..64 * MOST_MEMBERS {
        let Some(entry) = entries.next_dfs().ok()?.filter(|it| it.depth() > 0) else { break };
        visit(entry, entry.depth());
    }
    Some(())
}

/// Of all an array's dimensions together.
fn count(unit: &Unit, array: UnitOffset) -> u64 {
    let mut all = 1u64;
    within(unit, array, |range, _| {
        let upper = || number(range, gimli::DW_AT_upper_bound)?.checked_add(1);
        all = all.saturating_mul(number(range, gimli::DW_AT_count).or_else(upper).unwrap_or(0));
    });
    all
}

fn members<'a>(id: Id, file: &File<'a>, unit: &Unit<'a>, offset: UnitOffset) -> Option<Record> {
    let (mut record, mut in_variants) = (Record::default(), false);
    within(unit, offset, |entry, depth| {
        if depth == 1 {
            in_variants = entry.tag() == gimli::DW_TAG_variant_part;
        }
        let Some(at) = unit.follow(entry, DW_AT_type) else { return };
        let (id, place) = (Id { at, ..id }, entry.attr_value(gimli::DW_AT_data_member_location));
        let is_stored =
            !entry.has_attr(gimli::DW_AT_declaration) && !entry.has_attr(gimli::DW_AT_bit_size);
        match (entry.tag(), depth, in_variants) {
            _ if record.members.len() + record.parameters.len() >= MOST_MEMBERS => {}
            (gimli::DW_TAG_template_type_parameter, 1, _) => record.parameters.push(id),
            (gimli::DW_TAG_member | gimli::DW_TAG_inheritance, 1, _)
            | (gimli::DW_TAG_member, 3, true)
                if is_stored =>
            {
                // A virtual base has no fixed offset.
                let offset = place.map_or(Some(0), |it| it.udata_value());
                let name = file.name(unit, entry).unwrap_or_default();
                record.members.extend(offset.map(|offset| Member { name, offset, id }));
            }
            _ => {}
        }
    })?;
    Some(record)
}

/// At each `::` that is outside a template's arguments.
fn split_scopes(name: &str) -> Vec<String> {
    let mut parts = Vec::<String>::new();
    for piece in name.split("::") {
        match parts.last_mut().filter(|it| it.matches('<').count() > it.matches('>').count()) {
            Some(open) => *open += &format!("::{piece}"),
            None => parts.push(piece.to_owned()),
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_templates_arguments_are_no_scopes() {
        let parts = super::split_scopes("app::Pool<std::pair<a::b, c::d>, e::f>::Slot");
        assert_eq!(parts, ["app", "Pool<std::pair<a::b, c::d>, e::f>", "Slot"]);
    }
}
