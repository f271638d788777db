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
        /// A frame pointer that may lead to another stack, as when Go calls C. This and the later
        /// kinds all have one.
        Switch,
        /// A frame of HotSpot's interpreter, which keeps its caller's stack pointer below `rbp`.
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
/// Below `rbp`, in HotSpot's interpreter: the caller's stack pointer, the method, and the place in it.
const JAVA_SENDER: u64 = 8;
const JAVA_METHOD: u64 = 24;
const JAVA_BYTECODE: u64 = 64;
/// The same in V8: a context or else the frame's type, the function, and the interpreter's place.
const SCRIPT_CONTEXT: u64 = 8;
const SCRIPT_FUNCTION: u64 = 16;
const SCRIPT_BYTECODE: u64 = 40;

/// The top byte of a word that follows a return address in a walk, and says what its frame runs.
pub const NOTE: u64 = 0x40 << 56;
pub const NOTE_MASK: u64 = 0xff << 56;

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
            (read(function.wrapping_add(self.0 >> 32).wrapping_sub(1)), place)
        };
        Some([NOTE | what & !NOTE_MASK, NOTE | place & !NOTE_MASK])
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
        } else if self.0 as u8 >= RuleKind::Switch as u8 {
            let bp = if bp_saved_at == 0 { at.bp } else { read(bp_saved_at)? };
            let sp = match self.is(RuleKind::Bytecode) {
                true => read(bp.wrapping_sub(JAVA_SENDER))?,
                false => bp.wrapping_add(16),
            };
            if !self.is(RuleKind::Switch) && !(1..MAX_FRAME).contains(&sp.wrapping_sub(at.sp)) {
                return Err(WalkEnd::Cut);
            }
            (at.pc, at.sp, at.bp_saved_at) = (read(bp.wrapping_add(8))?, sp, bp);
            return if at.pc == 0 { Err(WalkEnd::Cut) } else { Ok(()) };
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
