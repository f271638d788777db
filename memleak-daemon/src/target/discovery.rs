//! Finds the allocators in a module, and their entries, by the names of its functions.

use std::collections::{BTreeMap, BTreeSet};

use memleak_common::{Group, Op};

use super::{
    Calls, Elf, Family,
    allocator::{self, Signature},
};

/// The most functions probed in one module.
pub const MAX_FUNCTIONS: usize = 128;
/// The most inner parts of mimalloc whose callers are looked for.
const MAX_PARTS: usize = 128;

/// A module's functions, with those that only its debug file still names.
pub struct Functions<'a> {
    pub elf: &'a Elf,
    debug: Option<&'a Elf>,
}

impl<'a> Functions<'a> {
    pub fn new(elf: &'a Elf, debug: Option<&'a Elf>) -> Self {
        Self { elf, debug: debug.filter(|_| !elf.has_section(".symtab")) }
    }

    /// Calls `visit` with each one's name and address.
    pub fn for_each(&self, mut visit: impl FnMut(&str, u64)) {
        for file in std::iter::once(self.elf).chain(self.debug) {
            file.for_each_function(|name, address| {
                if let Ok(name) = str::from_utf8(name) {
                    visit(allocator::source_name(name), address);
                }
            });
        }
    }
}

/// mimalloc's code is inlined in its callers, where there is no call to probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlined {
    /// Some allocations are unseen.
    Partly,
    /// All allocations would be, or some frees, which would look like leaks. It gets no probes.
    Wholly { serves_malloc: bool },
}

pub struct Found {
    pub families: Vec<Family>,
    /// The functions to probe, by address: aliases share one.
    pub entries: BTreeMap<u64, (String, Signature)>,
    pub inlined: Option<Inlined>,
}

/// `module` is the file's name.
pub fn discover(functions: &Functions, module: &str) -> Found {
    let (mut families, mut found, mut parts) = (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
    // glibc's loader has a small allocator of its own, whose blocks `free` never sees.
    if !module.starts_with("ld-") || module.starts_with("ld-musl") {
        functions.for_each(|name, address| {
            families.extend(Family::marked_by(name));
            if let Some(op) = allocator::inner_part(name).filter(|_| parts.len() < MAX_PARTS) {
                parts.insert(address, op);
            }
            if let Some(signature) =
                allocator::signature(name).filter(|_| found.len() < 8 * MAX_FUNCTIONS)
            {
                found.insert((name.to_owned(), address), signature);
            }
        });
    }
    let defines = |wanted: &str| found.keys().any(|(name, _)| name == wanted);
    if families.is_empty() && defines("malloc") && defines("free") {
        families.insert(Family::Custom);
    }
    let applies = |name: &str, signature: &Signature| match signature.family {
        Some(family) => families.contains(&family),
        None if allocator::is_cpp_operator(name) => {
            families.iter().any(|family| family.may_replace_new())
        }
        None => {
            !families.is_empty() || signature.op == Op::CodeChange && module.starts_with("libdl")
        }
    };
    let mut entries = BTreeMap::<u64, (String, Signature)>::new();
    for ((name, address), signature) in found.iter().filter(|((name, _), s)| applies(name, s)) {
        let entry = entries.entry(*address).or_insert((name.clone(), *signature));
        entry.1.throws |= signature.throws;
        if name.len() < entry.0.len() {
            entry.0.clone_from(name);
        }
    }
    let has = |op| entries.values().any(|(_, signature)| signature.op == op);
    let mut inlined = None;
    parts.retain(|_, _| families.contains(&Family::Mimalloc));
    let ops = inlined_ops(functions, &parts);
    let has_both = has(Op::Alloc) && has(Op::Free);
    if ops.contains(&Op::Free) || !ops.is_empty() && !has_both {
        inlined = Some(Inlined::Wholly { serves_malloc: defines("malloc") && families.len() == 1 });
        families.remove(&Family::Mimalloc);
        entries.retain(|_, (_, it)| {
            it.op.group() != Group::Heap
                || !families.is_empty() && it.family != Some(Family::Mimalloc)
        });
    } else if !ops.is_empty() {
        inlined = Some(Inlined::Partly);
    }
    if !entries.values().any(|(_, signature)| signature.op == Op::Alloc) {
        families.clear();
    }
    Found { families: families.into_iter().collect(), entries, inlined }
}

/// The calls whose inner part is reached straight from a function that isn't the allocator's.
fn inlined_ops(functions: &Functions, parts: &BTreeMap<u64, Op>) -> Vec<Op> {
    if parts.is_empty() {
        return Vec::new();
    }
    let (calls, mut callers, mut named) =
        (Calls::new(functions.elf), BTreeSet::new(), BTreeMap::new());
    for (&part, &op) in parts {
        let sites = calls.to(part, true).chain(calls.to(part, false));
        callers.extend(
            sites.filter_map(|site| Some((functions.elf.function_at(site)?.start, op == Op::Free))),
        );
    }
    functions.for_each(|name, address| {
        for &caller in callers.range((address, false)..=(address, true)) {
            *named.entry(caller).or_insert(false) |= allocator::is_mimallocs(name);
        }
    });
    let foreign = named.into_iter().filter(|&(_, is_own)| !is_own);
    foreign.map(|((_, frees), _)| if frees { Op::Free } else { Op::Alloc }).collect()
}
