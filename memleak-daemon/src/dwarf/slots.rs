//! Says what the pointer at an offset in a type is: its field, and what it points to.

use super::{
    library::{self, Storage},
    types::{Form, Id, Member, Shape, Type, Types, WORD},
};

/// How many types one question may look at.
const FUEL: u32 = 512;
const ANY: &str = "[...]";

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    /// The user's own fields on the way to it: `.till.refunds[...]`.
    pub text: String,
    pub pointee: Option<Id>,
    pub holds: Holds,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    /// One, or an array: C does not say.
    Some,
    Many,
    /// They end where it points.
    ManyBefore,
    /// What the vtable in the next word says, after so many bytes of counts.
    Dynamic(u64),
}

/// The way down from a type to one of its words.
#[derive(Clone, Default)]
struct Descent {
    text: String,
    is_hidden: bool,
    container: Option<(Storage, Id)>,
    /// Whether the word is the first of a trait object or of a slice.
    is_dynamic: bool,
    is_slice: bool,
}

impl Types<'_> {
    /// Where fields overlap, it says only what is true of them all.
    pub fn slot(&self, id: Id, offset: u64) -> Option<Slot> {
        let mut found = Vec::new();
        self.descend(id, offset, Descent::default(), &mut found, &mut { FUEL });
        let has_pointer = found.iter().any(|it| it.1);
        let slots = found.into_iter().filter(|it| it.1 == has_pointer).map(|it| it.0);
        slots.reduce(|mut all, other| {
            let parts =
                all.text.split('.').zip(other.text.split('.')).take_while(|it| it.0 == it.1);
            all.text = Vec::from_iter(parts.map(|it| it.0)).join(".");
            if (all.pointee, all.holds) != (other.pointee, other.holds) {
                (all.pointee, all.holds) = (None, Holds::Some);
            }
            all
        })
    }

    /// Adds each slot, with whether it is declared as a pointer.
    fn descend(
        &self,
        id: Id,
        offset: u64,
        mut way: Descent,
        found: &mut Vec<(Slot, bool)>,
        fuel: &mut u32,
    ) {
        let Some(left) = fuel.checked_sub(1) else { return };
        *fuel = left;
        let kind = self.get(id);
        match &kind.shape {
            Shape::Pointer(to) if offset == 0 => found.push((self.arrive(*to, way), true)),
            Shape::Plain if offset == 0 && kind.size == WORD && !way.is_hidden => {
                found.push((Slot { text: way.text, pointee: None, holds: Holds::Some }, false));
            }
            Shape::Array(element, _) => {
                let Some(offset) = offset.checked_rem(self.get(*element).size) else { return };
                mark(&mut way.text);
                self.descend(*element, offset, way, found, fuel);
            }
            Shape::Record(_) if offset >= kind.size && library::is_tree_leaf(&kind.name) => {
                found.push((self.arrive(Some(id), way), true));
            }
            Shape::Record(record) => {
                way.is_hidden = library::is_plumbing(&kind.name);
                if let Some((storage, element)) = library::container(&kind.name) {
                    way.container = record.parameters.get(element).map(|&it| (storage, it));
                }
                let has = |names: [&str; 2]| record.members.iter().map(|it| &it.name).eq(names);
                (way.is_dynamic, way.is_slice) =
                    (has(["pointer", "vtable"]), has(["data_ptr", "length"]));
                let tail = self.tail(&kind);
                for member in record.members.iter().filter(|it| !library::is_cursor(&it.name)) {
                    let is_open = tail.is_some_and(|tail| std::ptr::eq(tail, member));
                    let inside = offset.checked_sub(member.offset);
                    if let Some(inside) =
                        inside.filter(|&it| is_open || it < self.get(member.id).size)
                    {
                        let mut way = way.clone();
                        if !way.is_hidden && !member.name.is_empty() {
                            way.text += &format!(".{}", field(&member.name));
                        }
                        self.descend(member.id, inside, way, found, fuel);
                    }
                }
            }
            _ => {}
        }
    }

    fn arrive(&self, to: Option<Id>, way: Descent) -> Slot {
        let declared = to.map(|id| self.get(id)).unwrap_or_default();
        let is_table = matches!(declared.shape, Shape::Pointer(_));
        let (pointee, holds) = match way.container {
            Some((Storage::Nodes(links), element)) if is_table => {
                (Some(Id { form: Form::Link(links), ..element }), Holds::Many)
            }
            Some((Storage::Nodes(links), element)) => {
                (Some(Id { form: Form::Node(links), ..element }), Holds::Some)
            }
            Some((Storage::Table, element)) => (Some(element), Holds::ManyBefore),
            // Rust's is declared as a pointer to bytes. A deque's table points to its buffers.
            Some((Storage::Buffer, element)) if declared.size == 1 => (Some(element), Holds::Many),
            Some((Storage::Buffer, _)) => (to, Holds::Many),
            None if way.is_dynamic => (
                None,
                Holds::Dynamic(if library::is_counted(&declared.name) { 2 * WORD } else { 0 }),
            ),
            None if way.is_slice && !library::is_counted(&declared.name) => (to, Holds::Many),
            None => (to, Holds::Some),
        };
        let kind = pointee.map(|id| self.get(id)).unwrap_or_default();
        let is_many =
            way.container.is_some() || holds == Holds::Many || library::is_tree_leaf(&kind.name);
        let mut text = way.text;
        if is_many && !matches!(kind.shape, Shape::Plain) {
            mark(&mut text);
        }
        Slot { text, pointee, holds }
    }

    /// Its last member, if that is an array that may run on past its end.
    fn tail<'t>(&self, kind: &'t Type) -> Option<&'t Member> {
        kind.record()?
            .members
            .last()
            .filter(|it| matches!(self.get(it.id).shape, Shape::Array(_, ..2)))
    }

    /// Whether one of them may fill a block of any size.
    pub fn is_open_ended(&self, kind: &Type) -> bool {
        self.tail(kind).is_some() || library::is_tree_leaf(&kind.name)
    }

    /// Whether it points to its like, as a link that is embedded in a larger type does.
    pub fn is_linked(&self, kind: &Type) -> bool {
        let to_itself = |member: &Member| matches!(self.get(member.id).shape, Shape::Pointer(Some(to)) if self.get(to).key == kind.key);
        kind.record().is_some_and(|record| record.members.iter().any(to_itself))
    }

    /// Its name or, for plumbing, that of the user's type that is most of it.
    pub fn gist(&self, id: Id) -> Option<String> {
        let largest = |kind: &std::rc::Rc<Type>| {
            let members =
                kind.record().filter(|_| library::is_plumbing(&kind.name))?.members.iter();
            let members =
                members.map(|member| self.get(member.id)).filter(|it| it.record().is_some());
            members.max_by_key(|it| (it.size, !library::is_plumbing(&it.name)))
        };
        let inner = std::iter::successors(Some(self.get(id)), largest).take(32).last()?;
        let is_named = !inner.name.is_empty() && !inner.name.ends_with("::");
        (is_named && !library::is_plumbing(&inner.name)).then(|| inner.name.clone())
    }
}

impl Slot {
    /// Adds `more` to a path. One mark of elements stands for any number in a row.
    pub fn append(path: &mut String, more: &str) {
        *path += if path.ends_with(ANY) { more.strip_prefix(ANY).unwrap_or(more) } else { more };
    }

    pub const ANY: &str = ANY;
}

fn mark(text: &mut String) {
    Slot::append(text, ANY);
}

/// rustc calls a tuple's fields `__0` and so on.
fn field(name: &str) -> &str {
    name.strip_prefix("__").filter(|it| it.parse::<u32>().is_ok()).unwrap_or(name)
}
