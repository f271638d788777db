//! Decides which probes a module gets.

use std::{collections::BTreeSet, ops::Range};

use memleak_common::{Cookie, Op};

use super::{
    Elf, Family,
    allocator::Signature,
    discovery::{Found, Functions, Inlined, MAX_FUNCTIONS, discover},
};
use crate::{
    arch::{self, Body, Code, Exit, Needs, Placement},
    spans::merge,
};

/// The most `ret` instructions probed in one function.
const MAX_EXITS: usize = 32;

#[derive(Clone, Debug)]
pub struct Probe {
    pub function: String,
    /// As the file counts addresses.
    pub address: u64,
    pub file_offset: u64,
    pub op: Op,
    pub cookie: Cookie,
}

impl Probe {
    pub fn needs_return_probe(&self) -> bool {
        self.op.has_result() && !self.cookie.has(Cookie::BY_EXIT)
    }

    pub fn is_emulated(&self) -> bool {
        !self.cookie.has(Cookie::STEPPED)
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// The allocators that the module holds, the one that likely serves `malloc` first.
    pub families: Vec<Family>,
    pub probes: Vec<Probe>,
    /// The functions that return a new block, and the arguments whose product is its size.
    pub makers: Vec<(u64, &'static [u8])>,
    /// Functions that can't be probed safely.
    pub skipped: Vec<String>,
    pub inlined: Option<Inlined>,
    /// The allocator's own code, sorted and disjoint. A call made from it is not the program's.
    allocator_code: Vec<Range<u64>>,
}

impl Plan {
    /// `name` is the module's file name, and `debug` its separate debug file.
    pub fn new(elf: &Elf, debug: Option<&Elf>, name: &str) -> Self {
        let functions = Functions::new(elf, debug);
        let Found { families, entries, inlined } = discover(&functions, name);
        let mut plan = Self { families, inlined, ..Self::default() };
        let mut entries: Vec<_> = entries.into_iter().collect();
        let surplus = entries.split_off(entries.len().min(MAX_FUNCTIONS));
        plan.skipped
            .extend((!surplus.is_empty()).then(|| format!("{} more functions", surplus.len())));
        let addresses: BTreeSet<u64> = entries.iter().map(|&(entry, _)| entry).collect();
        let mut throwers = Vec::new();
        for &(entry, (ref function, ref signature)) in &entries {
            match signature.op {
                Op::Alloc => plan.makers.push((entry, signature.arguments)),
                Op::Realloc => plan.makers.push((entry, &signature.arguments[1..])),
                _ => {}
            }
            let body = arch::follow(elf, entry, &addresses);
            if plan.add(elf, function, entry, signature, &body).is_none() {
                plan.skipped.push(function.clone());
            } else if signature.op <= Op::Free {
                plan.allocator_code.extend(body.ranges.iter().cloned());
                throwers.extend(signature.throws.then_some((function, body)));
            }
        }
        for (function, body) in throwers {
            plan.add_exits(elf, function, &body);
        }
        if let Some(&family) = plan.families.first().filter(|family| family.has_internals()) {
            plan.add_internals(&functions, name, family);
        }
        plan.allocator_code = merge(std::mem::take(&mut plan.allocator_code));
        plan
    }

    pub fn is_allocator_code(&self, address: u64) -> bool {
        let after = self.allocator_code.partition_point(|range| range.end <= address);
        self.allocator_code.get(after).is_some_and(|range| range.contains(&address))
    }

    fn add(
        &mut self,
        elf: &Elf,
        function: &str,
        entry: u64,
        signature: &Signature,
        body: &Body,
    ) -> Option<()> {
        let needs =
            Needs { arguments: signature.arguments, return_address: signature.op.has_result() };
        // The unwind tables are a second witness that the return address is where the call left it.
        let on_top = |place: &Placement| {
            !needs.return_address
                || elf
                    .rule_at(place.address)
                    .is_none_or(|rule| rule == arch::rule_at_entry(elf.isa()))
        };
        let place = arch::at_emulated(elf, entry, body, &needs)
            .filter(|place| !is_at_symbols() && on_top(place))
            .or_else(|| arch::at_symbol(elf, entry, &needs).filter(on_top))?;

        let flag = |set, flag| if set { flag } else { 0 };
        let flags = flag(!place.emulated, Cookie::STEPPED)
            | flag(signature.throws, Cookie::BY_EXIT)
            | flag(body.forwards, Cookie::MAY_FORWARD);
        let registers =
            std::array::from_fn(|n| place.registers.get(n).copied().unwrap_or(Cookie::ABSENT));
        let returns_elsewhere = body.leaves && body.returns.is_empty();
        let has_exits = || {
            body.bounded
                && body.decoded
                && !returns_elsewhere
                && body.returns.len() <= MAX_EXITS
                && arch::exits(elf, body, |_| false).is_some()
        };
        let cookie = Cookie::new(signature.op, registers, flags);
        (!signature.throws || has_exits())
            .then(|| self.put(elf, function, place.address, cookie))?
    }

    /// Once all the entries have their probes.
    fn add_exits(&mut self, elf: &Elf, function: &str, body: &Body) {
        let is_free = |address| {
            !is_at_symbols()
                && self.probes.iter().all(|it| it.address != address || it.op == Op::Exit)
        };
        for Exit { address, emulated, way } in arch::exits(elf, body, is_free).unwrap_or_default() {
            let cookie = Cookie::exit(way, if emulated { 0 } else { Cookie::STEPPED });
            self.put(elf, function, address, cookie);
        }
    }

    fn put(&mut self, elf: &Elf, function: &str, address: u64, cookie: Cookie) -> Option<()> {
        let (file_offset, op) = (elf.code_offset(address)?, cookie.op()?);
        if self.probes.iter().all(|probe| probe.address != address) {
            let function = function.to_owned();
            self.probes.push(Probe { function, address, file_offset, op, cookie });
        }
        Some(())
    }

    fn add_internals(&mut self, functions: &Functions, name: &str, family: Family) {
        if name.strip_prefix("lib").is_some_and(|name| name.starts_with(family.name())) {
            return self.allocator_code.push(0..u64::MAX);
        }
        functions.for_each(|name, address| {
            if family.owns(name) {
                self.allocator_code.extend(functions.elf.function_at(address));
            }
        });
    }
}

fn is_at_symbols() -> bool {
    std::env::var_os("MEMLEAK_PLACEMENT").is_some_and(|place| place == "symbol")
}
