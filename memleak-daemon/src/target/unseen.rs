//! The parts of a process's heap that probes can't see, and why.

use std::ops::Range;

use super::{
    allocator::Family, discovery::Inlined, maps::Mapping, module::Module, reach::Obstacle,
};

/// mimalloc asks for its memory here, where the kernel would put nothing of its own accord.
const MIMALLOC_HINTS: Range<u64> = 2 << 40..32 << 40;

pub struct Unseen {
    pub cause: String,
    /// The allocator, if it may be the one that serves `malloc`.
    pub family: Option<Family>,
}

impl Unseen {
    pub fn behind(obstacle: Obstacle, module: &Module) -> Self {
        let cause = format!("probes cannot fire: the code of {} {obstacle}", module.name);
        Self { cause, family: module.plan.families.first().copied() }
    }

    /// A program may hold a copy of mimalloc that it never uses, as CPython does.
    pub fn inlined(module: &Module, maps: &[Mapping]) -> Option<Self> {
        let inlined = module.plan.inlined?;
        let serves_malloc = inlined == Inlined::Wholly { serves_malloc: true };
        let is_arena = |it: &Mapping| !it.is_file() && MIMALLOC_HINTS.contains(&it.range.start);
        let some = if inlined == Inlined::Partly { "some of " } else { "" };
        let cause = format!(
            "mimalloc is inlined in {}, so {some}its blocks are not seen; for stacks, build it \
             apart, without link-time optimization",
            module.name
        );
        (serves_malloc || maps.iter().any(is_arena))
            .then(|| Self { cause, family: serves_malloc.then_some(Family::Mimalloc) })
    }
}
