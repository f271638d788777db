//! Finds the site of each call, finishing the walks that the kernel had no rule for.

use std::sync::Arc;

use memleak_common::{Allocation, Rule, WalkEnd};

use super::{
    precedents::Precedents,
    sites::{Sites, Stack},
    space::Space,
    unwind::{StackCopies, resume},
};
use crate::{
    model::{Kind, Language, Nanos, SiteIndex},
    runtime::{Line, python::Interpreter, resident_word},
    target::{Module, Process},
};

/// However few frames are kept, a walk goes this far to see whether the allocator made the call.
pub const LEAST_WALK: usize = 32;

/// What it takes to name a process's sites. Its lists only ever grow.
#[derive(Clone, Default)]
pub struct Catalogue {
    /// By `SiteIndex`.
    pub stacks: Vec<Arc<Stack>>,
    pub modules: Vec<Arc<Module>>,
    pub interpreter: Option<Interpreter>,
    /// The file of a runtime whose frames lie on the native stack.
    pub runtime: Option<(Arc<Module>, Language)>,
    pub lines: Vec<Arc<Line>>,
    /// Whether some stacks have been shortened for lack of room.
    pub overflowed: bool,
    /// How many calls' stacks were completed from earlier ones.
    pub inferred: u64,
}

/// It reads the process's mappings and files, so any call may be slow.
pub struct Resolver {
    pub space: Space,
    pub copies: StackCopies,
    sites: Sites,
    precedents: Precedents,
    inferred: u64,
    pub(super) depth: usize,
}

impl Resolver {
    pub fn new(process: Arc<Process>, depth: usize) -> Self {
        let (copies, sites, precedents) = Default::default();
        Self { space: Space::new(process), copies, sites, precedents, inferred: 0, depth }
    }

    /// Code may have been unloaded, and other code may take its place.
    pub fn forget_code(&mut self) {
        self.space.invalidate();
        self.sites.forget_addresses();
        self.precedents = Precedents::default();
    }

    /// `None` for a call that the allocator made for itself. `learnt` hears of each rule used.
    pub fn site_of(
        &mut self,
        kind: Kind,
        head: &Allocation,
        (frames, interpreted): (&[u64], &[u64]),
        learnt: impl Fn(u64, Rule),
    ) -> Option<SiteIndex> {
        let end = WalkEnd::from_number(head.event.walk_end)?;
        if end != WalkEnd::Miss {
            return self.intern((kind, head.time), end, (frames, interpreted), learnt);
        }
        let place = (head.event.tid, head.registers.sp, [frames, interpreted].concat().into());
        let (copy, mut whole) = (self.copies.take(head.event.tid), frames.to_vec());
        if let Some(site) = self.precedents.site(&place).filter(|_| copy.is_empty()) {
            self.inferred += 1;
            return Some(site);
        }
        let process = self.space.process().clone();
        let read = (|at| copy.read(at), |at| resident_word(process.memory(), at));
        let rule_for = |pc| self.space.rule(pc).inspect(|&rule| learnt(pc, rule));
        let depth = self.depth.max(LEAST_WALK);
        let end = resume(&mut whole, head.registers, depth, rule_for, read);
        let site = self.intern((kind, head.time), end, (&whole, interpreted), learnt)?;
        if !copy.is_empty() {
            self.precedents.note(place, site);
        }
        Some(site)
    }

    /// Whether a mapping is one that the interpreter's allocator has made for itself.
    pub fn is_arena(&mut self, size: u64, frames: &[u64]) -> bool {
        let Some(Interpreter { module, .. }) = self
            .space
            .frames()
            .map(|it| &it.interpreter)
            .filter(|it| it.arena_bytes() == size)
            .cloned()
        else {
            return false;
        };
        let caller = frames.first().and_then(|&pc| self.space.locate(pc)?.module());
        caller.is_some_and(|index| Arc::ptr_eq(&self.space.modules()[index], &module))
    }

    /// Adds what is new since the last time.
    pub fn update(&self, catalogue: &mut Catalogue) {
        catalogue.stacks.extend_from_slice(&self.sites.stacks()[catalogue.stacks.len()..]);
        catalogue.modules.extend_from_slice(&self.space.modules()[catalogue.modules.len()..]);
        if let Some(frames) = self.space.frames() {
            catalogue.interpreter.get_or_insert_with(|| frames.interpreter.clone());
        }
        if let Some(weaver) = &self.space.weaver {
            catalogue.runtime.get_or_insert_with(|| (weaver.module.clone(), weaver.language()));
        }
        catalogue.lines.extend_from_slice(&self.space.lines.all()[catalogue.lines.len()..]);
        (catalogue.overflowed, catalogue.inferred) = (self.sites.overflowed(), self.inferred);
    }

    fn intern(
        &mut self,
        (kind, time): (Kind, Nanos),
        end: WalkEnd,
        (frames, interpreted): (&[u64], &[u64]),
        learnt: impl Fn(u64, Rule),
    ) -> Option<SiteIndex> {
        let woven = self.space.weave((frames, end == WalkEnd::Complete), interpreted, learnt);
        let frames = woven.as_deref().unwrap_or(frames);
        let complete = end == WalkEnd::Complete && frames.len() <= self.depth;
        let is_loading = frames.first().is_some_and(|&pc| self.space.is_a_compilers(pc))
            || frames.iter().any(|&entry| self.space.lines.is_an_import(entry));
        let by_runtime = is_loading.then_some(time);
        let (frames, locate) =
            (&frames[..frames.len().min(self.depth)], |pc| self.space.locate(pc));
        (end != WalkEnd::Nested)
            .then(|| self.sites.intern((kind, complete), frames, by_runtime, locate))
    }
}
