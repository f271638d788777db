//! Says which function, and which of its variables, each pointer on a stack belongs to.
//!
//! A running thread's registers are unknown. So its stack is unwound from the innermost return address
//! that leads all the way out. The frames of calls that have returned may do so, but hold nothing.

use memleak_common::{Registers, Rule, RuleKind, WalkEnd};
use rustc_hash::FxHashMap;

use crate::{
    arch::Isa,
    dwarf::{Frame, Home},
    scan::{pointers::Pointers, snapshot::Snapshot},
    spans::{self, Span},
    target::{Elf, Image, demangle},
};

/// For one stack: the return addresses that a walk may begin at, the frame pointers that it may guess,
/// and its frames.
const MOST_STARTS: usize = 256;
const MOST_GUESSES: usize = 8;
const MOST_FRAMES: usize = 512;
/// For all stacks together.
const MOST_STEPS: usize = 1 << 20;
const WORD: u64 = 8;

pub struct Unwinder<'a> {
    isa: &'static Isa,
    pointers: &'a Pointers,
    modules: &'a [Image],
    rules: FxHashMap<u64, Option<Rule>>,
    steps: usize,
}

impl<'a> Unwinder<'a> {
    pub fn new(Snapshot { isa, pointers, .. }: &'a Snapshot, modules: &'a [Image]) -> Self {
        Self { isa, pointers, modules, rules: FxHashMap::default(), steps: 0 }
    }

    /// The file that has some code, and the address in that.
    fn code(&self, pc: u64) -> Option<(&'a Image, &'a Elf, u64)> {
        let image = spans::find(self.modules, pc, |image| &image.span)?;
        Some((image, &image.file.as_ref()?.elf, pc.wrapping_sub(image.bias)))
    }

    fn rule(&mut self, returns_to: u64) -> Option<Rule> {
        let (_, elf, address) = self.code(returns_to.checked_sub(1)?)?;
        *self.rules.entry(returns_to).or_insert_with(|| elf.rule_at(address))
    }

    /// Innermost first. Empty if no walk reaches the thread's first frame.
    pub fn frames(&mut self, stack: Span) -> Vec<Frame> {
        let returns = self.pointers.within(stack).filter(|it| self.rule(it.1).is_some());
        let returns = Vec::from_iter(returns.take(MOST_STARTS));
        for (place, &(slot, pc)) in returns.iter().enumerate() {
            let later = returns[place + 1..].iter().take(MOST_GUESSES).map(|it| it.0);
            let mut starts = self.starts(slot, pc, later).into_iter();
            if let Some(frames) = starts.find_map(|start| self.walk(start)) {
                return frames;
            }
        }
        Vec::new()
    }

    /// The registers that a frame may have whose address lies at `slot`. Its own return address is
    /// likely in one of the `later` slots, and a frame pointer points to just below that.
    fn starts(&mut self, slot: u64, pc: u64, later: impl Iterator<Item = u64>) -> Vec<Registers> {
        let start = |sp, bp| Registers { pc, sp, bp, ..Registers::default() };
        if self.isa.pushed() > 0 {
            let guesses = [0].into_iter().chain(later.map(|own| own - WORD));
            return guesses.map(|bp| start(slot + WORD, bp)).collect();
        }
        // A callee may have saved the address anywhere in its frame, so that tells no stack pointer.
        let (rule, saved_bp) = (self.rule(pc), self.pointers.get(slot - WORD));
        let chained = saved_bp.filter(|_| rule.is_some_and(Rule::has_record)).map(|bp| bp + WORD);
        let guess = |own: u64| match rule?.return_above_sp() {
            Some(above) => own
                .checked_sub(above)
                .filter(|&sp| sp > slot)
                .map(|sp| start(sp, saved_bp.unwrap_or(0))),
            None => Some(start(slot + WORD, own - WORD)),
        };
        chained.into_iter().chain(later).filter_map(guess).collect()
    }

    fn walk(&mut self, mut at: Registers) -> Option<Vec<Frame>> {
        let mut frames = Vec::new();
        while frames.len() < MOST_FRAMES && self.steps < MOST_STEPS {
            self.steps += 1;
            let (rule, Registers { pc, sp, bp, bp_saved_at, .. }) = (self.rule(at.pc)?, at);
            let bp =
                if bp_saved_at == 0 { bp } else { self.pointers.get(bp_saved_at).unwrap_or(0) };
            match rule.step(&mut at, |address| self.pointers.get(address)) {
                Ok(()) if rule.is(RuleKind::Signal) => {}
                Ok(()) => frames.push(Frame { isa: self.isa, pc: pc - 1, sp, bp, cfa: at.sp }),
                Err(WalkEnd::Complete) => return Some(frames).filter(|it| !it.is_empty()),
                Err(_) => break,
            }
        }
        None
    }

    /// Each word that a frame has saved a register in, with the register.
    fn saved(&self, frame: &Frame) -> Vec<(u64, u16)> {
        let saved = self.code(frame.pc).map(|(_, elf, address)| elf.saved_registers(address));
        saved
            .iter()
            .flatten()
            .map(|&(register, offset)| (frame.cfa.wrapping_add_signed(offset), register))
            .collect()
    }

    /// For each address on a stack: the place of the frame whose word it is, and where that has it.
    pub fn owners(
        &self,
        frames: &[Frame],
        addresses: impl Iterator<Item = u64>,
    ) -> Vec<Option<(usize, Home)>> {
        let saved = Vec::from_iter(frames.iter().map(|frame| self.saved(frame)));
        let owner = |at: u64| {
            let place = frames.iter().position(|frame| (frame.sp..frame.cfa).contains(&at))?;
            let Some(&(_, register)) = saved[place].iter().find(|it| it.0 == at) else {
                return Some((place, Home::Memory(at)));
            };
            // A function that uses such a register saves it first, so the others only pass it on.
            let user = (place + 1..frames.len())
                .find(|&it| saved[it].iter().any(|it| it.1 == register))?;
            Some((user, Home::Register(register)))
        };
        addresses.map(owner).collect()
    }

    /// The names of the functions that have these addresses, in one pass over each file's symbols.
    pub fn functions(&self, addresses: impl Iterator<Item = u64>) -> FxHashMap<u64, String> {
        let mut wanted = FxHashMap::<u64, FxHashMap<u64, Vec<u64>>>::default();
        for (pc, (image, elf, address)) in addresses.filter_map(|pc| Some((pc, self.code(pc)?))) {
            if let Some(code) = elf.function_at(address) {
                wanted.entry(image.span.start).or_default().entry(code.start).or_default().push(pc);
            }
        }
        let mut names = FxHashMap::default();
        for image in self.modules {
            let Some(starts) = wanted.get_mut(&image.span.start) else { continue };
            for elf in image.elves() {
                elf.for_each_function(|name, start| {
                    for pc in starts.remove(&start).into_iter().flatten() {
                        names.insert(pc, plain(&demangle(&String::from_utf8_lossy(name))));
                    }
                });
            }
        }
        names
    }
}

/// Without its parameters, and without a suffix of the compiler's.
fn plain(function: &str) -> String {
    let function = function.replace("(anonymous namespace)::", "");
    function.split(['(', '.', '@']).next().unwrap_or_default().to_owned()
}
