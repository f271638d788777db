//! Finds who calls the allocator and, on request, who calls those callers.
//!
//! Addresses are the process's. A call is known by the address that it returns to.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use memleak_common::{Cookie, Op, RuleKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::loaded::{self, Loaded};
use crate::{
    arch::{self, Call, Callee, Code, Listing},
    spans,
    target::{Module, Probe, Process, Survey},
};

/// The most calls kept, and the most functions whose calls are looked for.
const MOST_CALLERS: usize = 1 << 15;
const MOST_ENTRIES: usize = 4096;
/// The longest chain of PLT entries and tail calls that is followed back.
const LONGEST_CHAIN: usize = 8;
/// The most code that is searched in one file, and the most functions decoded in it at a time.
const MOST_CODE: usize = 512 << 20;
const MOST_FUNCTIONS: usize = 1 << 15;

/// What Python's extensions call for small blocks, and the arguments whose product is the size.
const POOLED: [(&str, &[u8]); 6] = [
    ("PyMem_Malloc", &[0]),
    ("PyMem_Calloc", &[0, 1]),
    ("PyMem_Realloc", &[1]),
    ("PyObject_Malloc", &[0]),
    ("PyObject_Calloc", &[0, 1]),
    ("PyObject_Realloc", &[1]),
];

/// A call that returns a block.
#[derive(Clone)]
pub struct Caller {
    /// `None` if it has no safe place for a probe.
    place: Option<Place>,
    /// What it asks for, if that is a constant.
    pub size: Option<u64>,
    /// Failing that, the first constant that it passes.
    pub hint: Option<u64>,
    /// The calls in wrappers that lie between it and the allocator, innermost first.
    pub inner: Arc<[u64]>,
    /// Whether it is an extension's call of its interpreter's allocator.
    pub is_pooled: bool,
}

#[derive(Clone)]
struct Place {
    module: Arc<Module>,
    address: u64,
    file_offset: u64,
    register: u8,
    distance: u8,
    emulated: bool,
    /// How far before the probe the call begins, if that needs a gate.
    gate: Option<u64>,
}

impl Caller {
    /// `op` is `Cold` or `Hot`.
    pub fn probes(&self, op: Op) -> Option<(Arc<Module>, Vec<Probe>)> {
        let place = self.place.as_ref()?;
        let probe = |back: u64, flags| Probe {
            function: String::new(),
            address: place.address - back,
            file_offset: place.file_offset - back,
            op,
            cookie: Cookie::landing(op, place.register, place.distance, flags),
        };
        let flags = if place.emulated { 0 } else { Cookie::STEPPED };
        let probes = match place.gate {
            Some(back) => vec![probe(back, Cookie::GATE), probe(0, flags | Cookie::GATED)],
            None => vec![probe(0, flags)],
        };
        Some((place.module.clone(), probes))
    }

    /// `None` if it can't be probed.
    pub fn is_emulated(&self) -> Option<bool> {
        self.place.as_ref().map(|place| place.emulated)
    }

    /// Whether other code runs into its probe, at a rate that nothing tells.
    pub fn is_shared(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.gate.is_some())
    }
}

/// A function that returns a block.
#[derive(Clone, Default)]
struct Entry {
    /// The arguments whose product is the size, if those are known.
    factors: &'static [u8],
    inner: Arc<[u64]>,
    /// For an interpreter's allocator: its code, whose own calls only make parts of objects.
    owner: Option<Range<u64>>,
}

pub struct Callers {
    process: Arc<Process>,
    loaded: Vec<Loaded>,
    operators: BTreeSet<u64>,
    entries: BTreeMap<u64, Entry>,
    /// The ends of the jumps that lead to an entry.
    jumps: BTreeSet<u64>,
    calls: BTreeMap<u64, Caller>,
    /// The calls whose functions have become entries.
    climbed: BTreeSet<u64>,
    debugged: bool,
}

impl Callers {
    pub fn find(process: Arc<Process>, survey: &Survey) -> Self {
        let loaded = Loaded::all(&process, survey);
        let entries = loaded.iter().flat_map(|it| {
            it.module.plan.makers.iter().map(|&(address, factors)| {
                (address.wrapping_add(it.bias), Entry { factors, ..Entry::default() })
            })
        });
        let pooled = loaded.iter().flat_map(|it| {
            let found = it.module.elf.exports(POOLED.map(|(name, _)| name)).into_iter().zip(POOLED);
            found.filter_map(|(address, (_, factors))| {
                let entry = Entry { factors, owner: Some(it.code.clone()), ..Entry::default() };
                Some((address?.wrapping_add(it.bias), entry))
            })
        });
        let entries = entries.chain(pooled).collect();
        let (jumps, calls, climbed) = Default::default();
        let mut callers = Self {
            operators: loaded.iter().flat_map(Loaded::operators).collect(),
            debugged: process.is_debugged(),
            entries: BTreeMap::new(),
            process,
            loaded,
            jumps,
            calls,
            climbed,
        };
        callers.search(entries);
        callers
    }

    pub fn calls(&self) -> &BTreeMap<u64, Caller> {
        &self.calls
    }

    /// The call that stands for a stack that was seen to allocate. This adds the calls through
    /// pointers, which the code alone doesn't show. Each frame is a file, and a call's last byte.
    pub fn meet<'a>(&mut self, stack: impl Iterator<Item = (&'a Arc<Module>, u64)>) -> Option<u64> {
        let stack = stack.map_while(|(module, last_byte)| {
            let mut copies = self.loaded.iter().filter(|it| Arc::ptr_eq(&it.module, module));
            let file = copies.find(|it| it.code.contains(&last_byte.wrapping_add(it.bias)))?;
            Some(last_byte.wrapping_add(file.bias) + 1)
        });
        let mut inner = Vec::new();
        let resume = stack.inspect(|&it| inner.push(it)).find(|it| !self.climbed.contains(it))?;
        inner.pop();
        if !self.calls.contains_key(&resume) {
            let file = self.file_of(resume - 1)?;
            let function = file.function(resume - 1).unwrap_or_default();
            let call =
                function.calls.iter().find(|it| it.bytes.end.wrapping_add(file.bias) == resume);
            let place = call.and_then(|call| self.place(file, &function, call));
            self.add(
                resume,
                Caller {
                    place,
                    size: None,
                    hint: call.and_then(hint),
                    inner: inner.into(),
                    is_pooled: false,
                },
            );
        }
        Some(resume)
    }

    /// Puts the callers of their functions in the place of those of these calls that only pass
    /// their blocks on. Returns whether there was any.
    pub fn climb(&mut self, resumes: &[u64]) -> bool {
        let wrappers: BTreeMap<_, _> = resumes.iter().filter_map(|&it| self.wrapper(it)).collect();
        let entry = |(&start, calls): (&u64, &Vec<u64>)| {
            // With several calls, there is no telling which one a block came from.
            let inner = match calls[..] {
                [only] => self.calls[&only].inner.iter().copied().chain([only]).collect(),
                _ => Arc::default(),
            };
            let factors: &[u8] = if self.operators.contains(&start) { &[0] } else { &[] };
            // An empty range keeps its callers known as pooled.
            let owner = calls.iter().any(|it| self.calls[it].is_pooled).then_some(0..0);
            (start, Entry { factors, inner, owner })
        };
        let called = self.search(wrappers.iter().map(entry).collect());
        let mut any = false;
        for (_, calls) in wrappers.into_iter().filter(|(start, _)| called.contains(start)) {
            for resume in calls {
                any |= self.calls.remove(&resume).is_some() && self.climbed.insert(resume);
            }
        }
        any
    }

    /// The start of the call's function, and all its calls whose blocks it returns.
    fn wrapper(&self, resume: u64) -> Option<(u64, Vec<u64>)> {
        let file = self.file_of(resume - 1)?;
        let (elf, bias, function) = (&file.module.elf, file.bias, file.function(resume - 1)?);
        let passes = |end: &u64| {
            let frame_pointer = elf.rule_at(end - 1).is_some_and(|rule| !rule.is(RuleKind::Sp));
            self.calls.contains_key(&end.wrapping_add(bias))
                && arch::passes_back(elf, *end, 0, frame_pointer) == Some(0)
        };
        let ends = function.calls.iter().map(|call| call.bytes.end).filter(passes);
        let calls: Vec<_> = ends.map(|end| end.wrapping_add(bias)).collect();
        let allocates = |end: u64| {
            calls.contains(&end.wrapping_add(bias)) || self.jumps.contains(&end.wrapping_add(bias))
        };
        let start = function.bounds.start;
        (calls.contains(&resume) && arch::always_allocates(elf, start, allocates))
            .then(|| (start.wrapping_add(bias), calls))
    }

    /// Adds the calls of these functions. Returns those of them that have any.
    fn search(&mut self, mut fresh: BTreeMap<u64, Entry>) -> BTreeSet<u64> {
        fresh.retain(|start, _| !self.entries.contains_key(start));
        let mut called = BTreeSet::new();
        if fresh.is_empty() {
            return called;
        }
        let slots = loaded::slots(&self.process, &self.loaded);
        // Each entry, and the first one that it leads to.
        let mut fresh: BTreeMap<_, _> = fresh.into_iter().map(|(at, it)| (at, (it, at))).collect();
        for _ in 0..LONGEST_CHAIN {
            fresh.retain(|&start, (entry, _)| {
                self.entries.len() < MOST_ENTRIES
                    && !self.entries.contains_key(&start)
                    && self.entries.insert(start, entry.clone()).is_none()
            });
            let (mut calls, mut jumps, mut next) = (Vec::new(), Vec::new(), BTreeMap::new());
            let wanted = ways_to(fresh.keys().copied().collect(), &slots);
            for file in self.loaded.iter().filter(|_| !wanted.is_empty()) {
                for function in functions_that_name(file, &wanted) {
                    for call in &function.calls {
                        let to = destination(call.callee, file.bias, &slots);
                        let Some((entry, first)) = to.and_then(|to| fresh.get(&to)) else {
                            continue;
                        };
                        let end = call.bytes.end.wrapping_add(file.bias);
                        if call.is_jump {
                            jumps.push(end);
                            let leading = leading_to(file, &function, call, entry);
                            next.extend(leading.map(|(start, entry)| (start, (entry, *first))));
                        } else if !file.module.plan.is_allocator_code(call.bytes.start)
                            && entry.owner.as_ref() != Some(&file.code)
                        {
                            let (place, inner) =
                                (self.place(file, &function, call), entry.inner.clone());
                            let hint = hint(call).filter(|_| entry.factors.is_empty());
                            calls.push((
                                end,
                                Caller {
                                    place,
                                    size: size(call, entry),
                                    hint,
                                    inner,
                                    is_pooled: entry.owner.is_some(),
                                },
                            ));
                            called.insert(*first);
                        }
                    }
                }
            }
            calls.into_iter().for_each(|(resume, caller)| self.add(resume, caller));
            self.jumps.extend(jumps);
            fresh = next;
        }
        called
    }

    fn add(&mut self, resume: u64, caller: Caller) {
        if self.calls.len() < MOST_CALLERS && !self.climbed.contains(&resume) {
            self.calls.insert(resume, caller);
        }
    }

    fn place(&self, file: &Loaded, function: &Listing, call: &Call) -> Option<Place> {
        let (elf, start) = (&file.module.elf, call.bytes.start);
        let (place, is_joined) = arch::after_call(elf, function, call).filter(|(it, _)| {
            self.process.runs_code_of(elf, file.bias, start..it.address, self.debugged)
        })?;
        let (file_offset, back) = (elf.code_offset(place.address)?, place.address - start);
        // The two must lie in one piece of the file.
        elf.code_offset(start).filter(|offset| offset + back == file_offset)?;
        Some(Place {
            module: file.module.clone(),
            address: place.address,
            file_offset,
            gate: is_joined.then_some(back),
            register: place.registers[0],
            distance: (place.address - call.bytes.end).try_into().ok()?,
            emulated: place.emulated,
        })
    }

    fn file_of(&self, address: u64) -> Option<&Loaded> {
        spans::find(&self.loaded, address, |it| &it.code)
    }
}

/// These addresses, the slots that hold one, and the slots that point to those.
fn ways_to(mut addresses: FxHashSet<u64>, slots: &FxHashMap<u64, u64>) -> FxHashSet<u64> {
    for _ in 0..2 {
        let holders = slots.iter().filter(|(_, value)| addresses.contains(value));
        addresses.extend(holders.map(|(&slot, _)| slot).collect::<Vec<_>>());
    }
    addresses
}

fn functions_that_name(file: &Loaded, wanted: &FxHashSet<u64>) -> impl Iterator<Item = Listing> {
    let (elf, mut room) = (&file.module.elf, MOST_CODE);
    let references = elf.code().flat_map(|(start, bytes)| {
        let length = bytes.len().min(room);
        room -= length;
        arch::references(elf.isa(), &bytes[..length], start)
    });
    let found = references.filter(|(from, to)| {
        wanted.contains(&to.wrapping_add(file.bias))
            && file.code.contains(&from.wrapping_add(file.bias))
    });
    // Some linkers give the PLT no unwind tables. Nothing is probed there, so a guess will do.
    let bounds =
        |(from, _)| elf.function_at(from).or_else(|| Some(from..arch::stub_at(elf, from)?));
    let bounds = found.filter_map(bounds).map(|it| (it.start, it.end));
    let bounds: BTreeSet<_> = bounds.take(4 * MOST_FUNCTIONS).collect();
    bounds.into_iter().take(MOST_FUNCTIONS).filter_map(|(start, end)| arch::list(elf, start..end))
}

fn destination(callee: Callee, bias: u64, slots: &FxHashMap<u64, u64>) -> Option<u64> {
    match callee {
        Callee::At(address) => Some(address.wrapping_add(bias)),
        Callee::InSlot(slot) => slots.get(&slot.wrapping_add(bias)).copied(),
        Callee::BehindSlot(slot) => slots.get(slots.get(&slot.wrapping_add(bias))?).copied(),
        Callee::Unknown => None,
    }
}

/// The entries that return whatever a jump to `entry` does.
fn leading_to(
    file: &Loaded,
    function: &Listing,
    jump: &Call,
    entry: &Entry,
) -> impl Iterator<Item = (u64, Entry)> {
    let (elf, start) = (&file.module.elf, function.bounds.start);
    // A function that begins with a jump is a stub, or the first of a table of them.
    let whole = arch::stub_at(elf, start).is_none();
    let whole = whole.then(|| (start, Entry { factors: &[], ..entry.clone() }));
    let stubs = arch::stub_starts(elf, jump.bytes.start)
        .filter(|&start| arch::stub_at(elf, start) == Some(jump.bytes.end))
        .map(|start| (start, entry.clone()));
    stubs.chain(whole).map(|(start, entry)| (start.wrapping_add(file.bias), entry))
}

fn size(call: &Call, entry: &Entry) -> Option<u64> {
    let mut factors = entry.factors.iter().map(|&n| *call.arguments.get(usize::from(n))?);
    factors.next()?.and_then(|first| factors.try_fold(first, |all, it| all.checked_mul(it?)))
}

fn hint(call: &Call) -> Option<u64> {
    call.arguments.iter().flatten().copied().find(|&constant| constant > 0)
}
