//! The variables of a function that is running, and where they are.

use gimli::{AttributeValue, EvaluationResult, Expression, Location, Piece, UnitRef, Value};

use super::{
    file::Entry,
    outline::code,
    sections::Bytes,
    types::{Form, Id, Types},
};
use crate::arch::Isa;

/// Of one function's entries, of a variable's places, and of the steps that compute one.
const MOST_ENTRIES: usize = 1 << 16;
const MOST_PLACES: usize = 4096;
const MOST_STEPS: u32 = 64;

/// One call on a stack.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub isa: &'static Isa,
    /// Within the instruction that it is at.
    pub pc: u64,
    pub sp: u64,
    pub bp: u64,
    /// The caller's stack pointer.
    pub cfa: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Memory(u64),
    /// By its number in DWARF.
    Register(u16),
}

/// A variable or, where the compiler has taken it apart, a piece of one.
pub struct Local {
    pub name: String,
    pub id: Id,
    home: Home,
    /// Where in the variable the piece is, and its length.
    start: u64,
    size: u64,
}

impl Local {
    /// Where in the variable a word is, if it is in it.
    pub fn offset_of(&self, word: Home) -> Option<u64> {
        match (self.home, word) {
            (Home::Memory(from), Home::Memory(at)) => {
                self.start.checked_add(at.checked_sub(from).filter(|&it| it < self.size)?)
            }
            (own, word) => (own == word).then_some(self.start),
        }
    }
}

impl Types<'_> {
    /// Those in scope, with the function's own before those of what is inlined in it.
    pub fn locals(&self, frame: Frame) -> Option<Vec<Local>> {
        let (image, pc) = self.image_at(frame.pc)?;
        let index = self.index(image)?;
        let (unit, function) = index.function(pc)?;
        let (view, mut entries) =
            (index.file.view(&unit), unit.unit.entries_at_offset(function).ok()?);
        let base = entries.next_dfs().ok()??.attr_value(gimli::DW_AT_frame_base);
        let base = base.and_then(|it| {
            match evaluate(view, it.exprloc_value()?, frame, None)?.first()?.location {
                Location::Address { address } => Some(address),
                Location::Register { register } => value_of(register, frame),
                _ => None,
            }
        });
        let (mut locals, mut skipped) = (Vec::new(), isize::MAX);
        for _ in 0..MOST_ENTRIES {
            let Some(entry) = entries.next_dfs().ok()?.filter(|it| it.depth() > 0) else { break };
            if entry.depth() > skipped {
                continue;
            }
            skipped = isize::MAX;
            if ![gimli::DW_TAG_variable, gimli::DW_TAG_formal_parameter].contains(&entry.tag()) {
                if !code(view, entry).any(|range| range.contains(&pc)) {
                    skipped = entry.depth();
                }
                continue;
            }
            let at = unit.at(entry.offset());
            let pieces = location(view, entry, pc).and_then(|it| evaluate(view, it, frame, base));
            let name =
                || index.file.origins(at).find_map(|(unit, entry)| index.file.name(&unit, &entry));
            let Some(((pieces, name), at)) = pieces.zip(name()).zip(index.file.type_of(at)) else {
                continue;
            };
            let (id, mut start) = (Id { image, at, form: Form::Itself }, 0u64);
            for Piece { size_in_bits, location, .. } in pieces {
                let size = size_in_bits.map_or_else(|| self.get(id).size, |bits| bits / 8);
                let home = match location {
                    Location::Address { address } => Some(Home::Memory(address)),
                    Location::Register { register } => Some(Home::Register(register.0)),
                    _ => None,
                };
                locals.extend(home.map(|home| {
                    (entry.depth(), Local { name: name.clone(), id, home, start, size })
                }));
                start = start.saturating_add(size);
            }
        }
        locals.sort_by_key(|it| it.0);
        Some(locals.into_iter().map(|it| it.1).collect())
    }
}

fn location<'a>(
    unit: UnitRef<Bytes<'a>>,
    entry: &Entry<'a>,
    pc: u64,
) -> Option<Expression<Bytes<'a>>> {
    match entry.attr_value(gimli::DW_AT_location)? {
        AttributeValue::Exprloc(expression) => Some(expression),
        list => {
            let mut places = unit.attr_locations(list).ok()??;
            let mut places = std::iter::from_fn(|| places.next().ok()?).take(MOST_PLACES);
            Some(places.find(|it| (it.range.begin..it.range.end).contains(&pc))?.data)
        }
    }
}

fn value_of(register: gimli::Register, frame: Frame) -> Option<u64> {
    match register {
        _ if register == frame.isa.dwarf_stack_pointer => Some(frame.sp),
        _ if register == frame.isa.dwarf_frame_pointer => Some(frame.bp),
        _ => None,
    }
}

fn evaluate<'a>(
    unit: UnitRef<Bytes<'a>>,
    expression: Expression<Bytes<'a>>,
    frame: Frame,
    base: Option<u64>,
) -> Option<Vec<Piece<Bytes<'a>>>> {
    let mut evaluation = expression.evaluation(unit.encoding());
    evaluation.set_max_iterations(MOST_STEPS);
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::Complete => return Some(evaluation.result()),
            EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(base?),
            EvaluationResult::RequiresCallFrameCfa => {
                evaluation.resume_with_call_frame_cfa(frame.cfa)
            }
            EvaluationResult::RequiresRegister { register, .. } => {
                evaluation.resume_with_register(Value::Generic(value_of(register, frame)?))
            }
            _ => return None,
        };
    }
}
