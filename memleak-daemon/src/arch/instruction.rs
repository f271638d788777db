//! One instruction, in terms that any instruction set shares.

/// The first 16 are those that a cookie can name. From 32 on they are vectors.
pub type Register = u8;
pub const SP: Register = memleak_common::Cookie::ABSENT;
pub const VECTORS: Register = 32;

/// A bit for each register.
pub type Set = u64;
/// Those that a kernel program can read an argument or a result from.
pub const READABLE: Set = 0xffff & !bit(SP);

pub const fn bit(register: Register) -> Set {
    1 << register
}

pub fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        first
    })
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Instruction {
    pub address: u64,
    pub end: u64,
    pub flow: Flow,
    pub probing: Probing,
    /// The registers that it reads whole, and those of which it may change any part.
    pub reads: Set,
    pub writes: Set,
    /// Those of which it reads only a part.
    pub samples: Set,
    /// What it is known to put where. Each goes by the registers as they were before it.
    pub moves: [Option<(Place, Value)>; 3],
    /// Whether it only marks a place that an indirect jump may lead to.
    pub is_landing_pad: bool,
}

/// A direct call or jump has a [`Value::Constant`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Jump(Value),
    /// `condition` is as [`memleak_common::Way`] has it, where there is such a one.
    Branch {
        to: u64,
        condition: Option<u8>,
    },
    Call(Value),
    Return,
    /// A trap.
    Stop,
}

pub const IF_ZERO: u8 = 4;
pub const UNLESS_ZERO: u8 = 5;

/// What the kernel does with a probe on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Probing {
    /// Every supported kernel emulates it, which costs far less than a single step.
    Emulated,
    /// Every one can single-step it.
    Plain,
    /// Some may refuse it, which would fail the whole link.
    Doubtful,
    /// No probe may go on it, nor be moved past it: it may begin what a trap must not interrupt.
    #[default]
    Barred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    Memory(Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Constant(u64),
    /// An address that is reckoned from the instruction's own.
    Near(u64),
    /// A whole register, plus a constant.
    Sum(Register, u64),
    /// A register's low half.
    Low(Register),
    Load(Address),
    /// Something that is made of these whole registers, and of what is at that address.
    Mixed(Set, Option<Address>),
}

impl Value {
    pub const UNKNOWN: Self = Self::Mixed(0, None);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub index: Option<Register>,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Register(Register),
    /// The offset is the address itself, as the file counts.
    File,
    Other,
}

impl Address {
    pub fn past(register: Register, offset: u64) -> Self {
        Self { base: Base::Register(register), index: None, offset }
    }

    pub fn in_file(address: u64) -> Self {
        Self { base: Base::File, index: None, offset: address }
    }

    /// Its offset, if it is just that far past this base.
    pub fn from(self, base: Base) -> Option<u64> {
        (self.base == base && self.index.is_none()).then_some(self.offset)
    }

    pub fn registers(self) -> Set {
        let base = if let Base::Register(base) = self.base { bit(base) } else { 0 };
        base | self.index.map_or(0, bit)
    }
}

impl Instruction {
    pub fn is_emulated(&self) -> bool {
        self.probing == Probing::Emulated
    }

    /// Where a direct jump goes, conditional or not.
    pub fn jump_target(&self) -> Option<u64> {
        match self.flow {
            Flow::Jump(Value::Constant(to)) | Flow::Branch { to, .. } => Some(to),
            _ => None,
        }
    }

    /// The fixed address at which a call or a jump finds where to go.
    pub fn slot(&self) -> Option<u64> {
        match self.flow {
            Flow::Jump(Value::Load(at)) | Flow::Call(Value::Load(at)) => at.from(Base::File),
            _ => None,
        }
    }

    /// What it puts in a register, if that is known.
    pub fn value_of(&self, register: Register) -> Option<Value> {
        let mut moves = self.moves.iter().flatten();
        moves.find(|(to, _)| *to == Place::Register(register)).map(|&(_, value)| value)
    }

    /// Updates a table of what each register holds. `meaning` is given the table as it was.
    pub fn update<T: Copy>(
        &self,
        table: &mut [Option<T>; 64],
        meaning: impl Fn(&[Option<T>; 64], Value) -> Option<T>,
    ) {
        let known = self.moves.map(|each| match each {
            Some((Place::Register(to), value)) => Some((usize::from(to), meaning(table, value))),
            _ => None,
        });
        members(self.writes).for_each(|register| table[register] = None);
        known.into_iter().flatten().for_each(|(register, value)| table[register] = value);
    }

    /// The same, for a table whose entries go only with whole copies.
    pub fn carry<T: Copy>(&self, table: &mut [Option<T>; 64]) {
        self.update(table, |table, value| match value {
            Value::Sum(from, 0) => table[usize::from(from)],
            _ => None,
        });
    }
}

/// Bytes that read as a call or a jump. They may as well be the middle of another instruction.
pub struct Transfer {
    pub from: u64,
    /// Where it goes or, if `by_slot`, where that address is kept.
    pub to: u64,
    pub by_slot: bool,
    pub is_call: bool,
}
