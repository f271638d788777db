//! Searches the graph breadth first, along the pointers whose fields are known.

use std::{collections::VecDeque, rc::Rc, sync::Arc};

use rustc_hash::FxHashMap;

use super::{NO_ROUTE, Names, Route, frames::Unwinder};
use crate::{
    dwarf::{Holds, Home, Id, Shape, Shelf, Slot, Type, Types},
    model::scan::RootKind,
    scan::{
        cache,
        graph::{
            Content, Graph,
            edges::{NONE, Node},
            reach::Reach,
            roots::{self, Rank, Root},
        },
    },
    spans::{self, Span},
    target::{Image, class_of, demangle},
};

/// An allocator adds no more than this many bytes to a block, or that part of it.
const ROUNDING: (u64, u64) = (24, 4);
/// A plain pointer is taken for an array if the block has room for so many, and for so many bytes.
/// Less may well be one, with more of the program's own behind it.
const LEAST_ARRAY: (u64, u64) = (4, 256);
/// How many answers are remembered, of what a field or a vtable is; and how many frames are read.
const MOST_REMEMBERED: usize = 1 << 16;
const MOST_FRAMES: usize = 4096;

/// A [`Slot`], ready for many pointers.
struct Field {
    /// If it points to one, and if to an array.
    texts: [Arc<str>; 2],
    pointee: Option<Id>,
    holds: Holds,
}

/// What is asked of a type for every block.
struct Kind {
    id: Id,
    about: Rc<Type>,
    is_open_ended: bool,
    may_be_array: bool,
    /// For [`Names::nodes`], if a block has one, and if many.
    names: [u32; 2],
}

/// The part of a block that has a type.
struct Contents {
    kind: Rc<Kind>,
    span: Span,
    is_array: bool,
}

struct Carrier<'a, 'b> {
    graph: &'a Graph,
    modules: &'a [Image],
    types: &'a Types<'b>,
    names: Names,
    /// By node, the root that it is put down to.
    roots: Vec<Node>,
    queue: VecDeque<(Node, Contents)>,
    /// Pointers to another root's blocks, which have their turn last: where each lies, and its route.
    put_off: Vec<(u64, u32, Rc<Field>)>,
    fields: FxHashMap<(Id, u64), Option<Rc<Field>>>,
    kinds: FxHashMap<Id, Rc<Kind>>,
    vtables: FxHashMap<u64, Option<Id>>,
}

pub fn find(graph: &Graph, reach: &Reach, modules: &[Image]) -> Names {
    let shelf = Shelf::new(modules);
    let types = &Types::new(&shelf);
    let mut roots = cache::table(graph.edges.nodes(), |_| NONE);
    for &node in &reach.order {
        let above = reach.parent(node).filter(|&above| above != node);
        roots[node as usize] = above.map_or(node, |above| roots[above as usize]);
    }
    let nodes = cache::table(graph.nodes.count(), |_| (NO_ROUTE, 0));
    let (queue, put_off, fields, kinds, vtables) = Default::default();
    let names = Names { nodes, ..Names::default() };
    let mut carrier =
        Carrier { graph, modules, types, names, roots, queue, put_off, fields, kinds, vtables };
    let by_root = graph.root_pointers.chunk_by(|a, b| a.0 == b.0);
    let by_root = Vec::from_iter(by_root.filter_map(|it| Some((graph.root(it[0].0)?, it))));
    by_root.iter().for_each(|(root, pointers)| _ = carrier.begin_at_variable(root, pointers));
    carrier.spread();
    // A runtime's threads are in its own code, which says nothing to its user.
    let stacks =
        by_root.into_iter().filter(|it| it.0.kind == RootKind::Stack && !graph.has_runtime);
    carrier.begin_at_stacks(stacks.collect());
    carrier.roots = Vec::new();
    for (at, route, field) in std::mem::take(&mut carrier.put_off) {
        graph
            .snapshot
            .pointers
            .get(at)
            .inspect(|&value| carrier.follow((at, value), NONE, route, &field));
    }
    carrier.spread();
    carrier.names
}

type RootPointers<'a> = &'a [(Node, Node, u64)];

impl Carrier<'_, '_> {
    fn begin_at_variable(&mut self, root: &Root, pointers: RootPointers) -> Option<()> {
        let (start, node) = (root.start.filter(|_| root.rank <= Rank::Weak)?, pointers[0].0);
        let id = match root.kind {
            RootKind::Tls => {
                let variables = &self.modules.iter().find(|it| it.is_program)?.tls_variables;
                self.types.thread_local(
                    variables.iter().find(|it| demangle(&it.name) == root.name)?.span.start,
                )?
            }
            _ => {
                spans::find(self.modules, start, |it| &it.span)
                    .filter(|it| !roots::is_runtime(it))?;
                self.types.global(start)?
            }
        };
        // GCC numbers the statics of functions.
        let path = root.name.split('.').next()?.to_owned();
        let route =
            self.names.routes.begin(Route { root: node, root_name: None, path, by_field: true });
        let mut addresses = Vec::from_iter(pointers.iter().map(|it| it.2));
        addresses.sort_unstable();
        addresses
            .into_iter()
            .for_each(|at| _ = self.follow_root(at, node, route, (id, at.wrapping_sub(start))));
        Some(())
    }

    fn follow_root(
        &mut self,
        at: u64,
        root: Node,
        route: u32,
        (id, offset): (Id, u64),
    ) -> Option<()> {
        let (value, field) = (self.graph.snapshot.pointers.get(at)?, self.field(id, offset)?);
        self.follow((at, value), root, route, &field);
        Some(())
    }

    /// Variables go first, and of the other words those of the outer frames, which last the longest.
    fn begin_at_stacks(&mut self, stacks: Vec<(&Root, RootPointers)>) {
        let (graph, mut words) = (self.graph, Vec::new());
        let mut unwinder = Unwinder::new(&graph.snapshot, self.modules);
        for (root, pointers) in stacks {
            let own = pointers.iter().filter(|it| self.roots[it.1 as usize] == it.0);
            let mut addresses = Vec::from_iter(own.map(|it| it.2));
            addresses.sort_unstable_by(|a, b| b.cmp(a));
            let Some(stack) = addresses.first().and_then(|&at| graph.stack_at(at)) else {
                continue;
            };
            let frames = unwinder.frames(stack);
            let owners = unwinder.owners(&frames, addresses.iter().copied());
            // What the C library has in a call, it has for the caller.
            let for_caller = |(place, home): (usize, _), at| {
                let own = (place..frames.len()).find(|&it| self.is_own_code(frames[it].pc));
                own.filter(|&own| own > place).map_or((place, home), |own| (own, Home::Memory(at)))
            };
            for (at, owner) in addresses.into_iter().zip(owners) {
                let owner = owner.map(|owner| for_caller(owner, at));
                words.extend(
                    owner.map(|(place, home)| (root, pointers[0].0, at, frames[place], home)),
                );
            }
        }
        // A register is saved deeper in the stack than the frame whose value it has.
        words.sort_by_key(|it| std::cmp::Reverse(it.3.cfa));
        let functions = unwinder.functions(words.iter().map(|it| it.3.pc));
        let (mut starts, mut nameless) = (FxHashMap::default(), Vec::new());
        let mut begin = |names: &mut Names, route: Route| {
            *starts
                .entry((route.root, route.path.clone()))
                .or_insert_with(|| names.routes.begin(route))
        };
        for words in words.chunk_by(|a, b| a.3.cfa == b.3.cfa).take(MOST_FRAMES) {
            let (root, node, _, frame, _) = words[0];
            let Some(function) = functions.get(&frame.pc) else { continue };
            let locals = self.is_own_code(frame.pc).then(|| self.types.locals(frame));
            let locals = locals.flatten().unwrap_or_default();
            for &(_, _, at, _, home) in words {
                let Some((local, offset)) =
                    locals.iter().find_map(|it| Some((it, it.offset_of(home)?)))
                else {
                    let path = format!("{}, in {function}", root.name);
                    nameless.push((
                        at,
                        Route { root: node, root_name: Some(path.clone()), path, by_field: false },
                    ));
                    continue;
                };
                let root_name = Some(format!("{}, {} in {function}", root.name, local.name));
                let path = format!("{function}::{}", local.name);
                let route =
                    begin(&mut self.names, Route { root: node, root_name, path, by_field: true });
                self.follow_root(at, node, route, (local.id, offset));
            }
        }
        self.spread();
        for (at, start) in nameless {
            let to = graph.snapshot.pointers.get(at).and_then(|value| graph.nodes.find(value));
            if let Some(to) = to.filter(|&to| self.names.route_of(to) == NO_ROUTE) {
                self.names.nodes[to as usize].0 = begin(&mut self.names, start);
            }
        }
    }

    fn is_own_code(&self, pc: u64) -> bool {
        spans::find(self.modules, pc, |it| &it.span).is_some_and(|it| !roots::is_runtime(it))
    }

    fn spread(&mut self) {
        let graph = self.graph;
        while let Some((node, Contents { kind, span, is_array })) = self.queue.pop_front() {
            let (route, root) = (self.names.route_of(node), self.roots.get(node as usize).copied());
            for (at, value) in graph.snapshot.pointers.within(span.clone()) {
                let offset =
                    if is_array { (at - span.start) % kind.about.size } else { at - span.start };
                if let Some(field) = self.field(kind.id, offset) {
                    self.follow((at, value), root.unwrap_or(NONE), route, &field);
                }
            }
        }
    }

    /// Takes a pointer's address and value, and the root and the route of where it lies.
    fn follow(&mut self, (at, value): (u64, u64), root: Node, route: u32, field: &Rc<Field>) {
        let is_new = |&to: &Node| {
            self.names.route_of(to) == NO_ROUTE
                && self.graph.nodes.content(to) != Some(Content::Fragment)
        };
        let Some(to) = self.graph.nodes.find(value).filter(is_new) else { return };
        if self.roots.get(to as usize).is_some_and(|&own| own != root) {
            return self.put_off.push((at, route, field.clone()));
        }
        let block = self.graph.nodes.span(to).clone();
        let contents = self.contents((at, value), &block, field);
        let (key, is_array) =
            contents.as_ref().map_or((0, false), |it| (it.kind.about.key, it.is_array));
        let Some(route) = self.names.routes.extend(route, &field.texts[usize::from(is_array)], key)
        else {
            return;
        };
        let name = contents.as_ref().map_or(0, |it| name(it, &block, field.holds));
        self.names.nodes[to as usize] = (route, name);
        self.queue.extend(contents.map(|contents| (to, contents)));
    }

    /// `None` if its type is not known, has no pointers, or does not fit.
    fn contents(
        &mut self,
        (at, value): (u64, u64),
        block: &Span,
        field: &Field,
    ) -> Option<Contents> {
        let pointers = &self.graph.snapshot.pointers;
        let (id, start, is_known) = match field.holds {
            Holds::Dynamic(counts) => {
                (self.vtable(pointers.get(at + 8)?, true)?, value + counts, true)
            }
            Holds::Some => {
                let mut real =
                    |start| Some((self.vtable(pointers.get(start)?, false)?, start, true));
                let real = real(block.start).or_else(|| real(value));
                real.or(field.pointee.map(|id| (id, value, false)))?
            }
            Holds::Many | Holds::ManyBefore => (field.pointee?, value, true),
        };
        let kind = self.kind(id);
        let size = Some(kind.about.size)
            .filter(|&it| it > 0 && !matches!(kind.about.shape, Shape::Plain))?;
        if field.holds == Holds::ManyBefore {
            return Some(Contents {
                kind,
                span: block.start + (value - block.start) % size..value,
                is_array: true,
            });
        }
        let room = block.end.checked_sub(start).filter(|&room| room >= size)?;
        let is_large = room / LEAST_ARRAY.0 >= size && room >= LEAST_ARRAY.1;
        let is_array = field.holds == Holds::Many
            || matches!(kind.about.shape, Shape::Pointer(_))
            || !is_known && kind.may_be_array && start == block.start && is_large;
        let end = if is_array || kind.is_open_ended { block.end } else { start + size };
        Some(Contents { kind, span: start..end, is_array })
    }

    /// The user's own class that a word is the vtable of.
    fn vtable(&mut self, word: u64, is_rusts: bool) -> Option<Id> {
        spans::find(self.modules, word, |it| &it.span)?;
        if self.vtables.len() < MOST_REMEMBERED && !self.vtables.contains_key(&word) {
            let class = || class_of(self.modules, word, |at| self.graph.snapshot.pointers.get(at));
            let own =
                || self.types.class(word, &class().filter(|name| !name.starts_with("std::"))?);
            self.vtables.insert(word, if is_rusts { self.types.implementor(word) } else { own() });
        }
        *self.vtables.get(&word)?
    }

    fn field(&mut self, id: Id, offset: u64) -> Option<Rc<Field>> {
        if self.fields.len() >= MOST_REMEMBERED {
            self.fields.clear();
        }
        let read = || {
            let Slot { text, pointee, holds } = self.types.slot(id, offset)?;
            let mut many = text.clone();
            Slot::append(&mut many, Slot::ANY);
            Some(Rc::new(Field { texts: [text.into(), many.into()], pointee, holds }))
        };
        self.fields.entry((id, offset)).or_insert_with(read).clone()
    }

    fn kind(&mut self, id: Id) -> Rc<Kind> {
        let (types, names) = (self.types, &mut self.names.types);
        let read = || {
            let (about, gist) = (types.get(id), types.gist(id));
            let names = ["", "[]"].map(|suffix| {
                names.extend(gist.as_ref().map(|gist| format!("{gist}{suffix}").into()));
                if gist.is_some() { names.len() as u32 } else { 0 }
            });
            let is_open_ended = types.is_open_ended(&about);
            let may_be_array = !is_open_ended && !types.is_linked(&about);
            Rc::new(Kind { id, about, is_open_ended, may_be_array, names })
        };
        self.kinds.entry(id).or_insert_with(read).clone()
    }
}

/// A block has a type's name only if that is all of it, and not by a guess that it is an array.
fn name(Contents { kind, span, is_array }: &Contents, block: &Span, holds: Holds) -> u32 {
    let (whole, own) = (block.end - block.start, span.end - span.start);
    match (is_array, holds) {
        (true, Holds::Many | Holds::ManyBefore) => kind.names[1],
        (false, _) if whole - own <= ROUNDING.0.max(own / ROUNDING.1) => kind.names[0],
        _ => 0,
    }
}
