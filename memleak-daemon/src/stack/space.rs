//! The code in a process: which module an address is in, and how to unwind from it.

use std::{sync::Arc, time::Duration};

use memleak_common::{Rule, RuleKind};
use rustc_hash::FxHashMap;

use crate::{
    arch::{self, HOST},
    model::Language,
    pace::Pace,
    runtime::{
        CODE, Lines, Return, Weaver,
        python::{Frames, Interpreter},
    },
    spans,
    target::{Family, MAX_MODULES, Mapping, Module, Process, copied_code},
};

/// The most rules remembered for one process.
const MAX_RULES: usize = 1 << 18;
const NO_MODULE: u64 = 0xffff;
const INTERPRETED: u64 = 0xfffe;

/// A place in the code that doesn't depend on where its module is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location(u64);

impl Location {
    pub(super) fn new(module: Option<u16>, offset: u64) -> Self {
        Self(module.map_or(NO_MODULE, u64::from) << 48 | offset & ((1 << 48) - 1))
    }

    /// An index into [`Space::modules`].
    pub fn module(self) -> Option<usize> {
        (self.0 >> 48 < INTERPRETED).then_some((self.0 >> 48) as usize)
    }

    /// For another language's frame, an index into [`Space::lines`].
    pub fn line(self) -> Option<usize> {
        (self.0 >> 48 == INTERPRETED).then_some(self.offset() as usize)
    }

    /// The address as the module's file counts it or, with no module, as the process does.
    pub fn offset(self) -> u64 {
        self.0 & ((1 << 48) - 1)
    }
}

pub struct Space {
    process: Arc<Process>,
    /// Every module ever seen, so that sites keep their names after `dlclose`.
    modules: Vec<Arc<Module>>,
    regions: Vec<(Mapping, Option<u16>)>,
    rules: FxHashMap<u64, Rule>,
    /// Garbage addresses must not keep us reading the maps, which takes a lock of the target's.
    reads: Pace,
    /// Reads that needn't wait for that, since a library is being loaded.
    free_reads: u8,
    stale: bool,
    /// The first interpreter that it has loaded, or why that is not understood.
    pub python: Option<Result<Frames, String>>,
    /// The first runtime that it has loaded whose frames lie on the native stack.
    pub weaver: Option<Weaver>,
    pub lines: Lines,
}

impl Space {
    pub fn new(process: Arc<Process>) -> Self {
        let (modules, regions, rules) = Default::default();
        // The credit is for real code: a JIT compiler's, which comes in bursts and unannounced.
        let reads = Pace::new(20, Duration::from_micros(500)).with_credit(Duration::from_secs(1));
        let mut space = Self {
            process,
            modules,
            regions,
            rules,
            reads,
            free_reads: 0,
            stale: false,
            python: None,
            weaver: None,
            lines: Lines::default(),
        };
        space.refresh();
        space
    }

    pub fn modules(&self) -> &[Arc<Module>] {
        &self.modules
    }

    pub fn frames(&self) -> Option<&Frames> {
        self.python.as_ref()?.as_ref().ok()
    }

    pub fn process(&self) -> &Arc<Process> {
        &self.process
    }

    /// Whether an address is in the file of a runtime that compiles as it runs.
    pub fn is_a_compilers(&self, pc: u64) -> bool {
        self.weaver.as_ref().filter(|it| it.language() != Language::Go).is_some_and(|weaver| {
            let module = find(&self.regions, &self.modules, pc).and_then(Location::module);
            module.is_some_and(|index| Arc::ptr_eq(&self.modules[index], &weaver.module))
        })
    }

    /// Puts other languages' lines into a walk, with an interpreter's frames as the kernel sent
    /// them. `None` if there are none. `learnt` hears of rules that may have changed.
    pub fn weave(
        &mut self,
        (walk, is_complete): (&[u64], bool),
        interpreted: &[u64],
        learnt: impl Fn(u64, Rule),
    ) -> Option<Vec<u64>> {
        if self.stale {
            self.refresh();
        }
        let Self { process, weaver, lines, python, modules, regions, .. } = self;
        let woven = weaver.as_mut().map(|weaver| {
            let own = weaver.module.clone();
            let locate = |pc| in_runtime(modules, &own, pc, find(regions, modules, pc)?);
            weaver.weave((process.memory(), lines), walk, locate, learnt)
        });
        let Some(Ok(frames)) = python.as_mut().filter(|_| !interpreted.is_empty()) else {
            return woven;
        };
        let native = (woven.as_deref().unwrap_or(walk), is_complete);
        Some(frames.weave((process.memory(), lines), native, interpreted))
    }

    /// Code may have been unloaded, and other code may take its place.
    pub fn invalidate(&mut self) {
        self.rules.clear();
        self.stale = true;
        self.expect_new_code();
    }

    /// Reads the mappings again, if the process still has any.
    pub fn refresh(&mut self) {
        self.stale = false;
        self.free_reads = self.free_reads.saturating_sub(1);
        let read = || self.process.maps().map(|maps| (copied_code(&self.process, &maps), maps));
        let Some((copies, mut maps)) = self.reads.run(read) else { return };
        let task = self.process.task();
        for (copy, _) in &copies {
            let at = maps.partition_point(|mapping| mapping.range.end <= copy.range.start);
            maps[at] = copy.clone();
        }
        let code = maps.into_iter().filter(|m| m.executable && !m.is_named("[uprobes]"));
        let before = std::mem::take(&mut self.regions);
        for mapping in code {
            let known = before.binary_search_by_key(&mapping.range.start, |(m, _)| m.range.start);
            let module = match known.ok().map(|index| &before[index]) {
                Some((same, Some(module))) if *same == mapping => Some(*module),
                _ if mapping.is_file() => {
                    Module::open(&task, &mapping).ok().and_then(|m| self.adopt(m, &mapping))
                }
                _ => None,
            };
            self.regions.push((mapping, module));
        }
    }

    fn adopt(&mut self, module: Arc<Module>, mapping: &Mapping) -> Option<u16> {
        let known = self.modules.iter().position(|known| Arc::ptr_eq(known, &module));
        let index = Some(known.unwrap_or(self.modules.len())).filter(|&it| it < MAX_MODULES)?;
        let bias = |address| {
            let within = module.elf.code_offset(address)?.checked_sub(mapping.offset)?;
            Some(mapping.range.start.wrapping_add(within).wrapping_sub(address))
        };
        // V8 maps a later part of its code a second time, which says nothing of where the file is.
        let weaver = || Weaver::of(CODE, &module, bias(module.elf.code().next()?.0)?);
        self.weaver = self.weaver.take().or_else(weaver);
        if known.is_none() {
            let python = || Interpreter::of(&module, bias).map(|found| found.map(Frames::new));
            self.python = self.python.take().or_else(python);
            self.modules.push(module);
        }
        Some(index as u16)
    }

    /// Locates the call that a return address follows. `None` if it isn't in any code.
    pub fn locate(&mut self, pc: u64) -> Option<Location> {
        if let Some(line) = self.lines.place(pc) {
            return Some(Location(INTERPRETED << 48 | line));
        }
        if self.stale || self.find(pc).is_none() && self.may_read() {
            self.refresh();
        }
        self.find(pc)
    }

    fn find(&self, pc: u64) -> Option<Location> {
        find(&self.regions, &self.modules, pc)
    }

    /// `None` if the address isn't in known code, and the mappings can't be read again just yet.
    pub fn rule(&mut self, pc: u64) -> Option<Rule> {
        if let Some(&rule) = self.rules.get(&pc) {
            return Some(rule);
        }
        let current = self.stale || self.may_read();
        let Some(location) = self.locate(pc) else {
            return current.then_some(Rule::plain(RuleKind::Invalid));
        };
        if let Some(weaver) = &mut self.weaver
            && let Some(at) = in_runtime(&self.modules, &weaver.module, pc, location)
            && let Some(rule) = weaver.rule(self.process.memory(), at)
        {
            return Some(rule);
        }
        let rule = match location.module().map(|index| &self.modules[index]) {
            Some(module) if module.plan.is_allocator_code(location.offset()) => {
                Rule::plain(RuleKind::Allocator)
            }
            Some(module) => rule_in(module, location.offset(), location.offset() + 1),
            None if self.returns_from_signal(pc) => HOST.signal_rule,
            None => Rule::FRAME_POINTER,
        };
        if self.rules.len() >= MAX_RULES {
            self.rules.clear();
        }
        self.rules.insert(pc, rule);
        Some(rule)
    }

    /// The same for a walk that goes on through the allocator. An address that `is_interrupted`
    /// follows no call, but is one past the start of the instruction that is to run.
    pub fn rule_through(&mut self, pc: u64, is_interrupted: bool) -> Option<Rule> {
        let rule = self.rule(pc)?;
        let is_native = [RuleKind::Allocator, RuleKind::Unknown].iter().any(|&kind| rule.is(kind))
            || is_interrupted && self.rules.contains_key(&pc);
        let at =
            self.find(pc).filter(|_| is_native).and_then(|it| Some((it.module()?, it.offset())));
        let Some((module, address)) = at else { return Some(rule) };
        let (module, resume) = (&self.modules[module], address + u64::from(!is_interrupted));
        // A PLT's tables have an expression that no rule can hold.
        let rule = Some(rule_in(module, address, resume)).filter(|it| !it.is(RuleKind::Unknown));
        rule.or_else(|| arch::rule_after(&module.elf, resume))
            .or(Some(Rule::plain(RuleKind::Unknown)))
    }

    /// On arm64 that code is the kernel's, and has no tables.
    fn returns_from_signal(&self, pc: u64) -> bool {
        let region = spans::find(&self.regions, pc, |(mapping, _)| &mapping.range);
        let mut code = vec![0; HOST.signal_return.len()];
        region.is_some_and(|(mapping, _)| mapping.is_named("[vdso]"))
            && self.process.read(pc, &mut code).is_ok()
            && code == HOST.signal_return
    }

    /// Reads the mappings at the next few addresses that aren't in them, however recently that
    /// was done.
    pub fn expect_new_code(&mut self) {
        self.free_reads = 8;
    }

    fn may_read(&self) -> bool {
        self.free_reads > 0 || self.reads.is_due()
    }
}

fn find(regions: &[(Mapping, Option<u16>)], modules: &[Arc<Module>], pc: u64) -> Option<Location> {
    let address = pc.wrapping_sub(1);
    let (mapping, module) = spans::find(regions, address, |(mapping, _)| &mapping.range)?;
    let in_file =
        |index: u16| modules[usize::from(index)].elf.address_of(mapping.file_offset(address));
    Some(match module.and_then(in_file) {
        Some(offset) => Location::new(*module, offset),
        None => Location::new(None, address),
    })
}

/// `None` if it is in some other file than the runtime's `own`.
fn in_runtime(modules: &[Arc<Module>], own: &Arc<Module>, pc: u64, at: Location) -> Option<Return> {
    let is_own = at.module().is_none_or(|index| Arc::ptr_eq(&modules[index], own));
    is_own.then(|| Return { pc, in_file: at.module().map(|_| at.offset()) })
}

/// For a frame that is at `address`, and will go on at `resume`.
fn rule_in(module: &Module, address: u64, resume: u64) -> Rule {
    let found = module.elf.rule_at(address).or_else(|| arch::rule_after(&module.elf, resume));
    found.unwrap_or(
        if module.plan.families.contains(&Family::Musl) || module.elf.is_near_entry(address) {
            // In musl, what never returns is the code that starts a thread or calls `main`. glibc's
            // loader runs constructors from its entry point.
            Rule::plain(RuleKind::Outermost)
        } else {
            Rule::FRAME_POINTER
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_appears_in_quick_succession_is_all_located() {
        let mut space = Space::new(Arc::new(Process::open(std::process::id()).unwrap()));
        let mut pages = Vec::new();
        for _ in 0..10 {
            let page = memmap2::MmapMut::map_anon(4096).unwrap().make_exec().unwrap();
            let call = page.as_ptr() as u64;
            assert_eq!(space.locate(call + 1), Some(Location::new(None, call)));
            pages.push(page);
        }
    }
}
