//! Unwind rules, and the step that both sides take with one.

use crate::{IS_AARCH64, numbered};

numbered! {
    /// How to find a frame's canonical frame address (CFA): the caller's stack pointer.
    RuleKind {
        /// Not code. The frame is dropped and the stack is cut.
        Invalid,
        /// In the place of a rule that the table lacks.
        Missing,
        /// Code that can't be unwound.
        Unknown,
        /// `sp + offset`.
        Sp,
        /// `bp + offset`, where `bp` is the frame pointer.
        Bp,
        /// `*(bp + offset)`, in a function that realigns its stack.
        BpIndirect,
        /// A signal's return trampoline: `sp` points at the registers of what was interrupted.
        Signal,
        /// The thread's first frame.
        Outermost,
        /// Inside an allocator function.
        Allocator,
        /// A frame that is known only by its frame pointer, as all the later kinds are.
        Chained,
        /// One whose frame pointer may lead to another stack, as when Go calls C.
        Switch,
        /// The same for Go's call of C on arm64, which starts a new chain. It keeps its goroutine and
        /// its depth in that one's stack at `sp`, or zero if it has stayed on its own.
        Goroutine,
        /// A frame of HotSpot's interpreter, which keeps its caller's stack pointer below `bp`.
        Bytecode,
        /// One of V8's, with a frame pointer. `offset` is where a function has its description.
        Script,
        /// The same, where the interpreter may be running it.
        InterpretedScript,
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
    /// On arm64, the link register of a frame that was interrupted. Otherwise zero, or [`UNSURE`].
    pub link: u64,
}

/// From its lowest bits: the kind; the words from the saved return address to the saved `bp`; those
/// from that return address up to the CFA; and the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Rule(pub(crate) u64);

const KIND_BITS: u32 = 4;
const BP_BITS: u32 = 12;
const RETURN_BITS: u32 = 20;
const OFFSET_SHIFT: u32 = KIND_BITS + BP_BITS + RETURN_BITS;

/// For [`Registers::link`]: `sp` is only a lower bound, as an arm64 frame pointer may point anywhere
/// in its frame.
const UNSURE: u64 = 1;
/// A larger step than this comes from a register that wasn't a frame pointer.
const MAX_FRAME: u64 = 1 << 30;
/// Below `bp`, in HotSpot's interpreter: the caller's stack pointer, the method, and the place in it.
const JAVA_SENDER: u64 = 8;
const JAVA_METHOD: u64 = 24;
const JAVA_BYTECODE: u64 = if IS_AARCH64 { 72 } else { 64 };
/// The same in V8: a context or else the frame's type, the function, and the interpreter's place.
const SCRIPT_CONTEXT: u64 = 8;
const SCRIPT_FUNCTION: u64 = 16;
const SCRIPT_BYTECODE: u64 = 40;
/// In Go's record of a goroutine.
const GOROUTINE_TOP: u64 = 8;

/// The top byte of a word that follows a return address in a walk, and says what its frame runs.
pub const NOTE: u64 = 0x40 << 56;
pub const NOTE_MASK: u64 = 0xff << 56;

impl Rule {
    pub const FRAME_POINTER: Self = Self::plain(RuleKind::Chained);

    /// Takes where the return address and `bp` are saved, from the CFA. Zero means that one is still
    /// in its register. A frame that is too large for a rule gets one of the kind `Unknown`.
    pub const fn new(kind: RuleKind, offset: i64, return_at: i64, bp_at: i64) -> Self {
        let below = return_at.saturating_neg() / 8;
        let apart = if bp_at == 0 { 0 } else { bp_at.saturating_sub(return_at) / 8 };
        let fits = (return_at | bp_at) % 8 == 0
            && below >> RETURN_BITS == 0
            && apart.unsigned_abs() >> (BP_BITS - 1) == 0
            && offset.unsigned_abs() >> (63 - OFFSET_SHIFT) == 0;
        if !fits {
            return Self::plain(RuleKind::Unknown);
        }
        let slots = apart as u64 & ((1 << BP_BITS) - 1) | (below as u64) << BP_BITS;
        Self(kind as u64 | slots << KIND_BITS | (offset as u64) << OFFSET_SHIFT)
    }

    pub const fn plain(kind: RuleKind) -> Self {
        Self(kind as u64)
    }

    /// Takes where above the trampoline's stack pointer the kernel has saved `sp` and `bp`. The
    /// instruction pointer follows `sp`, and any link register precedes it.
    pub const fn signal(sp_at: i64, bp_at: i64) -> Self {
        Self::new(RuleKind::Signal, sp_at, 0, bp_at - sp_at)
    }

    #[inline(always)]
    fn kind(self) -> u8 {
        self.0 as u8 & ((1 << KIND_BITS) - 1)
    }

    #[inline(always)]
    fn offset(self) -> u64 {
        (self.0 as i64 >> OFFSET_SHIFT) as u64
    }

    /// The bytes from the saved return address up to the CFA, and from it to the saved `bp`.
    #[inline(always)]
    fn slots(self) -> (u64, u64) {
        let below = self.0 >> (KIND_BITS + BP_BITS) & ((1 << RETURN_BITS) - 1);
        (8 * below, ((self.0 as i16 >> KIND_BITS) as u64).wrapping_mul(8))
    }

    /// How far above the frame's own stack pointer its return address lies, if that is fixed.
    pub fn return_above_sp(self) -> Option<u64> {
        self.offset().checked_sub(self.slots().0).filter(|_| self.is(RuleKind::Sp))
    }

    /// Whether `bp` is saved just below the return address, where a frame pointer would then point.
    #[inline(always)]
    pub fn has_record(self) -> bool {
        self.slots().1 == 8u64.wrapping_neg()
    }

    #[inline(always)]
    pub fn is(self, kind: RuleKind) -> bool {
        self.kind() == kind as u8
    }

    #[inline(always)]
    fn is_script(self) -> bool {
        self.is(RuleKind::Script) || self.is(RuleKind::InterpretedScript)
    }

    /// The two [`NOTE`]s of a runtime's frame, whose return address alone does not name it.
    #[inline(always)]
    pub fn notes(self, at: &Registers, mut read: impl FnMut(u64) -> u64) -> Option<[u64; 2]> {
        if !self.is(RuleKind::Bytecode) && !self.is_script() {
            return None;
        }
        let bp = if at.bp_saved_at == 0 { at.bp } else { read(at.bp_saved_at) };
        let mut below = |bytes: u64| read(bp.wrapping_sub(bytes));
        let (what, place) = if self.is(RuleKind::Bytecode) {
            (below(JAVA_METHOD), below(JAVA_BYTECODE))
        } else if below(SCRIPT_CONTEXT) & 1 == 0 {
            return None;
        } else {
            // Compiled code keeps anything there.
            let place = if self.is(RuleKind::Script) { 0 } else { below(SCRIPT_BYTECODE) >> 32 };
            // A function may be moved by the next collection, and its description seldom is.
            let function = below(SCRIPT_FUNCTION);
            (read(function.wrapping_add(self.offset()).wrapping_sub(1)), place)
        };
        Some([NOTE | what & !NOTE_MASK, NOTE | place & !NOTE_MASK])
    }

    /// Moves `at` to the caller's frame, or says why the walk ends here. On arm64 the new `pc` may
    /// still have its signature.
    #[inline(always)]
    pub fn step(
        self,
        at: &mut Registers,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Result<(), WalkEnd> {
        let mut read = |address| read(address).ok_or(WalkEnd::Cut);
        let (offset, (below, apart)) = (self.offset(), self.slots());
        let (mut bp_saved_at, mut link) = (at.bp_saved_at, 0);
        if IS_AARCH64 {
            (link, at.link) = (at.link, 0);
        }
        let by_record = link == UNSURE && self.has_record();
        let cfa = if self.is(RuleKind::Sp) && !by_record {
            at.sp.wrapping_add(offset)
        } else if self.kind() >= RuleKind::Chained as u8 {
            let leaves = IS_AARCH64 && self.is(RuleKind::Goroutine);
            let bp = match if leaves { read(at.sp).unwrap_or(0) } else { 0 } {
                0 if bp_saved_at == 0 => at.bp,
                0 => read(bp_saved_at)?,
                goroutine => {
                    let top = read(goroutine.wrapping_add(GOROUTINE_TOP))?;
                    top.wrapping_sub(read(at.sp.wrapping_add(8))?).wrapping_sub(8)
                }
            };
            let sp = match self.is(RuleKind::Bytecode) {
                true => read(bp.wrapping_sub(JAVA_SENDER))?,
                false => bp.wrapping_add(16),
            };
            if !self.is(RuleKind::Switch)
                && !leaves
                && !(1..MAX_FRAME).contains(&sp.wrapping_sub(at.sp))
            {
                return Err(WalkEnd::Cut);
            }
            (at.pc, at.sp, at.bp_saved_at) = (read(bp.wrapping_add(8))?, sp, bp);
            if IS_AARCH64 && !self.is(RuleKind::Bytecode) {
                at.link = UNSURE;
            }
            return if at.pc == 0 { Err(WalkEnd::Cut) } else { Ok(()) };
        } else if self.is(RuleKind::Sp) || self.is(RuleKind::Bp) || self.is(RuleKind::BpIndirect) {
            let bp = if bp_saved_at == 0 { at.bp } else { read(bp_saved_at)? };
            if self.is(RuleKind::BpIndirect) {
                bp_saved_at = bp;
                read(bp.wrapping_add(offset))?
            } else {
                bp.wrapping_add(if by_record { below + 8 } else { offset })
            }
        } else if self.is(RuleKind::Signal) {
            let saved = at.sp.wrapping_add(offset);
            let (sp, pc) = (read(saved)?, read(saved.wrapping_add(8))?.wrapping_add(1));
            let link = if IS_AARCH64 { read(saved.wrapping_sub(8)).unwrap_or(0) } else { 0 };
            *at = Registers { pc, sp, bp: 0, bp_saved_at: saved.wrapping_add(apart), link };
            return Ok(());
        } else if self.is(RuleKind::Outermost) {
            return Err(WalkEnd::Complete);
        } else if self.is(RuleKind::Allocator) {
            return Err(WalkEnd::Nested);
        } else {
            return Err(WalkEnd::Cut);
        };
        // A function that calls no other may have no frame at all.
        let is_leaf = below == 0 && link > UNSURE;
        if !(u64::from(!is_leaf)..MAX_FRAME).contains(&cfa.wrapping_sub(at.sp)) {
            return Err(WalkEnd::Cut);
        }
        let slot = cfa.wrapping_sub(below);
        at.pc = match below {
            0 if !is_leaf => return Err(WalkEnd::Cut),
            0 => link,
            _ => read(slot)?,
        };
        at.sp = cfa;
        at.bp_saved_at = if apart == 0 { bp_saved_at } else { slot.wrapping_add(apart) };
        if at.pc == 0 { Err(WalkEnd::Cut) } else { Ok(()) }
    }
}

const _: () = assert!(RuleKind::ALL.len() <= 1 << KIND_BITS && KIND_BITS + BP_BITS == 16);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_keeps_its_numbers_or_is_unknown() {
        let rule = Rule::new(RuleKind::Bp, -(1 << 26), -(1 << 22), -(1 << 22) - 24);
        assert!(rule.is(RuleKind::Bp));
        assert_eq!((rule.offset() as i64, rule.slots()), (-(1 << 26), (1 << 22, -24i64 as u64)));
        for (offset, return_at, bp_at) in
            [(1 << 27, -8, 0), (8, 8, 0), (8, -4, 0), (8, -8, -(1 << 15)), (8, i64::MIN, i64::MAX)]
        {
            assert!(Rule::new(RuleKind::Sp, offset, return_at, bp_at).is(RuleKind::Unknown));
        }
    }
}
