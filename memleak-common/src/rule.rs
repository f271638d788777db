//! Unwind rules, the table that holds them, and the step that both sides take with one.

use crate::{Word, mix, numbered};

numbered! {
    /// How to find a frame's canonical frame address (CFA): the caller's stack pointer.
    RuleKind {
        /// Not code. The frame is dropped and the stack is cut.
        Invalid,
        /// Code that can't be unwound.
        Unknown,
        /// `rsp + offset`.
        Sp,
        /// `rbp + offset`.
        Bp,
        /// `*(rbp + offset)`, in a function that realigns its stack.
        BpIndirect,
        /// A signal's return trampoline: `rsp` points at a `ucontext_t`.
        Signal,
        /// The thread's first frame.
        Outermost,
        /// Inside an allocator function.
        Allocator,
    }
}

numbered! {
    /// Why a walk of the stack stopped.
    WalkEnd {
        /// It reached the thread's first frame.
        Complete,
        /// It reached the depth limit, or a frame that can't be unwound.
        Cut,
        /// The last frame has no rule yet.
        Miss,
        /// The caller is the allocator itself.
        Nested,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Registers {
    /// A return address: one past an address inside the frame's current instruction.
    pub pc: u64,
    pub sp: u64,
    pub bp: u64,
    /// If not zero, where `bp` was saved. Few frames need it, so it is read only on demand.
    pub bp_saved_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Rule(u64);

/// Offsets in `ucontext_t`.
const CONTEXT_BP: u64 = 120;
const CONTEXT_SP: u64 = 160;
const CONTEXT_IP: u64 = 168;
/// A larger step than this comes from a register that wasn't a frame pointer.
const MAX_FRAME: u64 = 1 << 30;

impl Rule {
    pub const FRAME_POINTER: Self = Self::new(RuleKind::Bp, 16, -16);

    /// `bp_offset` locates the saved `rbp` from the CFA; zero means that `rbp` is unchanged.
    pub const fn new(kind: RuleKind, offset: i32, bp_offset: i16) -> Self {
        Self(kind as u64 | (bp_offset as u16 as u64) << 16 | (offset as u32 as u64) << 32)
    }

    pub const fn plain(kind: RuleKind) -> Self {
        Self::new(kind, 0, 0)
    }

    #[inline(always)]
    pub fn is(self, kind: RuleKind) -> bool {
        self.0 as u8 == kind as u8
    }

    /// Moves `at` to the caller's frame, or says why the walk ends here.
    #[inline(always)]
    pub fn step(
        self,
        at: &mut Registers,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Result<(), WalkEnd> {
        let mut read = |address| read(address).ok_or(WalkEnd::Cut);
        let offset = (self.0 as i64 >> 32) as u64;
        let bp_offset = (self.0 >> 16) as i16 as u64;
        let mut bp_saved_at = at.bp_saved_at;
        let cfa = if self.is(RuleKind::Sp) {
            at.sp.wrapping_add(offset)
        } else if self.is(RuleKind::Bp) || self.is(RuleKind::BpIndirect) {
            let bp = if bp_saved_at == 0 { at.bp } else { read(bp_saved_at)? };
            if self.is(RuleKind::Bp) {
                bp.wrapping_add(offset)
            } else {
                bp_saved_at = bp;
                read(bp.wrapping_add(offset))?
            }
        } else if self.is(RuleKind::Signal) {
            let pc = read(at.sp.wrapping_add(CONTEXT_IP))?.wrapping_add(1);
            let sp = read(at.sp.wrapping_add(CONTEXT_SP))?;
            *at = Registers { pc, sp, bp: 0, bp_saved_at: at.sp.wrapping_add(CONTEXT_BP) };
            return Ok(());
        } else if self.is(RuleKind::Outermost) {
            return Err(WalkEnd::Complete);
        } else if self.is(RuleKind::Allocator) {
            return Err(WalkEnd::Nested);
        } else {
            return Err(WalkEnd::Cut);
        };
        if !(1..MAX_FRAME).contains(&cfa.wrapping_sub(at.sp)) {
            return Err(WalkEnd::Cut);
        }
        at.pc = read(cfa.wrapping_sub(8))?;
        at.sp = cfa;
        at.bp_saved_at = if bp_offset == 0 { bp_saved_at } else { cfa.wrapping_add(bp_offset) };
        if at.pc == 0 { Err(WalkEnd::Cut) } else { Ok(()) }
    }
}

/// One cache line of the rule table: four rules, written by the daemon and read by the kernel.
///
/// A way stores `key ^ rule` beside the rule, so a read that races with a write finds no match.
#[repr(C)]
pub struct RuleSet([[Word; 2]; 4]);

impl RuleSet {
    pub const COUNT: u32 = 1 << 16;

    /// The key for a return address. A new code epoch orphans all of a target's rules.
    #[inline(always)]
    pub fn key(code_epoch: u64, pc: u64) -> u64 {
        mix(pc) ^ mix(code_epoch).rotate_left(29)
    }

    #[inline(always)]
    pub fn index(key: u64) -> u32 {
        (key >> 48) as u32
    }

    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<Rule> {
        self.0.iter().find_map(|[check, rule]| {
            let rule = rule.get();
            (check.get() ^ rule == key).then_some(Rule(rule))
        })
    }

    /// Adds a rule, and evicts the oldest.
    pub fn insert(&self, key: u64, rule: Rule) {
        if self.find(key) == Some(rule) {
            return;
        }
        let mut carried = [key ^ rule.0, rule.0];
        for way in &self.0 {
            let held = [way[0].get(), way[1].get()];
            way[0].set(carried[0]);
            way[1].set(carried[1]);
            carried = held;
        }
    }
}

const _: () = assert!(size_of::<RuleSet>() == 64);
