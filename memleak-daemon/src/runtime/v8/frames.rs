//! JavaScript's frames. Each tier has its own way to a place in the source, and all give the same line.

use std::sync::Arc;

use memleak_common::{Rule, RuleKind};
use object::{Object, ObjectSymbol};

use super::{
    layout::{ELEMENTS, LENGTH, Layout, small, untagged},
    maglev,
    positions::{Position, bytecode_at, position_at},
    scripts::Scripts,
};
use crate::{
    arch::PAGE,
    model::Language,
    runtime::{
        lines::Line,
        memory::{Direct, Memory},
        weaver::{Code, Return},
    },
    target::Module,
};

const SIZES: &str = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";
/// Compiled code is aligned to this, and its start is looked for at most that far back.
const CODE_ALIGNMENT: usize = 16;
const LARGEST_CODE: u64 = 256 << 10;
/// Fields: the record of a piece of code, and its first instruction; a description's bytecodes.
const CODE: u64 = 8;
const CODE_START: u64 = 40;
const DATA: u64 = 8;
/// Where the data of optimized code has its ways back to the interpreter, and the words of each.
const FIRST_ENTRY: u64 = 12;
const ENTRY: u64 = 3;
const LONGEST_TABLE: u64 = 1 << 20;
const DEEPEST: usize = 64;

struct Frames {
    module: Arc<Module>,
    layout: Layout,
    /// The length of each bytecode. Without it, the baseline compiler's frames have no lines.
    sizes: Option<Vec<u8>>,
    scripts: Scripts,
}

pub fn code(module: &Arc<Module>) -> Option<Box<dyn Code>> {
    let (layout, (sizes, scripts)) = (Layout::of(module)?.ok()?, Default::default());
    Some(Box::new(Frames { module: module.clone(), layout, sizes, scripts }))
}

impl Code for Frames {
    fn language(&self) -> Language {
        Language::Javascript
    }

    fn rule(&mut self, memory: &mut Direct, at: Return) -> Option<Rule> {
        let is_compiled = self.compiled(memory, at)?.is_some();
        let kind = if is_compiled { RuleKind::Script } else { RuleKind::InterpretedScript };
        Some(Rule::new(kind, self.layout.shared as i64, 0, 0))
    }

    fn lines(
        &mut self,
        memory: &mut Direct,
        at: Return,
        [shared, place]: [u64; 2],
    ) -> Option<Vec<Line>> {
        let compiled = self.compiled(memory, at)?;
        let shared =
            self.layout.object(memory, shared).filter(|it| it.1 == self.layout.types.shared);
        let Some((shared, _)) = shared else { return Some(Vec::new()) };
        let calls = match compiled {
            Some((code, offset)) => self.in_code(memory, shared, code, offset),
            // The interpreter counts from the tagged address of the bytecodes' array.
            None => {
                let offset = (place + 1).wrapping_sub(self.layout.bytecodes);
                self.in_function(memory, shared, offset).map(|it| vec![(shared, it)])
            }
        };
        let calls = calls.unwrap_or(vec![(shared, Position::default())]);
        Some(
            calls
                .into_iter()
                .filter_map(|(shared, position)| {
                    self.scripts.line(memory, &self.layout, shared, position)
                })
                .collect(),
        )
    }
}

impl Frames {
    /// The record of the code that has a call, and the call's offset in that. Within V8's builtins,
    /// which are all that its file has no unwind tables for, there is none.
    fn compiled(&self, memory: &mut Direct, at: Return) -> Option<Option<(u64, u64)>> {
        match at.in_file {
            Some(address) => self.module.elf.function_at(address).is_none().then_some(None),
            None => Some(self.code_at(memory, at.pc - 1)),
        }
    }

    fn code_at(&self, memory: &mut Direct, address: u64) -> Option<(u64, u64)> {
        let layout = &self.layout;
        for page in (address.saturating_sub(LARGEST_CODE) / PAGE..=address / PAGE).rev() {
            let bytes = memory.bytes(page * PAGE, PAGE)?;
            for (nth, start) in bytes.as_chunks::<CODE_ALIGNMENT>().0.iter().enumerate().rev() {
                let object = page * PAGE + (nth * CODE_ALIGNMENT) as u64;
                let may_be_map = untagged(u64::from_le_bytes(*start.first_chunk()?))
                    .is_some_and(|it| it >> 16 != 0);
                if may_be_map
                    && object <= address
                    && layout.object(memory, object + 1)
                        == Some((object, layout.types.instructions))
                {
                    let code =
                        layout.code_within.map(|offset| (object, object + offset)).or_else(|| {
                            let code = layout.typed(memory, object, CODE, layout.types.code)?;
                            Some((code, memory.field(code, CODE_START)))
                        });
                    let (code, offset) =
                        code.map(|(code, start)| (code, address.wrapping_sub(start)))?;
                    return (offset < memory.int(code, layout.code_length)?)
                        .then_some((code, offset));
                }
            }
        }
        None
    }

    /// The bytes of the array in a field.
    fn table(&self, memory: &mut Direct, object: u64, offset: u64) -> Option<Vec<u8>> {
        let array = untagged(memory.field(object, offset))?;
        let length = small(memory, array, LENGTH).min(LONGEST_TABLE);
        memory.bytes(array + ELEMENTS, length)
    }

    fn in_bytecodes(&self, memory: &mut Direct, bytecodes: u64, offset: u64) -> Option<Position> {
        let table = self.table(memory, bytecodes, self.layout.bytecode_positions)?;
        (offset < small(memory, bytecodes, LENGTH))
            .then(|| position_at(&table, offset, self.layout.major))
    }

    fn in_function(&self, memory: &mut Direct, shared: u64, offset: u64) -> Option<Position> {
        let layout = &self.layout;
        let bytecodes = match layout.at(memory, shared, DATA)? {
            (code, kind) if kind == layout.types.code => self.baseline_of(memory, code),
            (bytecodes, kind) => (kind == layout.types.bytecodes).then_some(bytecodes),
        };
        self.in_bytecodes(memory, bytecodes?, offset)
    }

    /// The bytecodes, if it is the baseline compiler's code.
    fn baseline_of(&self, memory: &mut Direct, code: u64) -> Option<u64> {
        self.layout.typed(memory, code, self.layout.code_positions - 8, self.layout.types.bytecodes)
    }

    /// The functions at an offset in compiled code, innermost first.
    fn in_code(
        &mut self,
        memory: &mut Direct,
        shared: u64,
        code: u64,
        offset: u64,
    ) -> Option<Vec<(u64, Position)>> {
        let table = self.table(memory, code, self.layout.code_positions)?;
        if let Some(array) = self.baseline_of(memory, code) {
            let length = small(memory, array, LENGTH).min(LONGEST_TABLE);
            let bytecodes = memory.bytes(array + self.layout.bytecodes, length)?;
            let sizes =
                self.sizes.get_or_insert_with(|| sizes_in(&self.module).unwrap_or_default());
            let offset = bytecode_at(&table, offset, &bytecodes, sizes)?;
            return Some(vec![(shared, self.in_bytecodes(memory, array, offset)?)]);
        }
        let (layout, mut calls) = (&self.layout, Vec::new());
        let data = untagged(memory.field(code, layout.code_positions - 8))?;
        if table.is_empty() && layout.major == maglev::MAJOR {
            return self.in_maglev(memory, code, data, offset);
        }
        let mut position = position_at(&table, offset, layout.major);
        while let Some(call) = position.call().filter(|_| calls.len() < DEEPEST) {
            // Each call has its own position, and the place of its function unless that is the outermost.
            let record = untagged(memory.field(data, ELEMENTS + 8 * layout.inlined.1))?
                + ELEMENTS
                + 16 * call;
            let place = u64::try_from(memory.int(record, 8)? as i32);
            calls.push((
                place.map_or(Some(shared), |it| self.constant(memory, data, it))?,
                position,
            ));
            position = Position(memory.word(record)?);
        }
        calls.push((shared, position));
        Some(calls)
    }

    fn in_maglev(
        &self,
        memory: &mut Direct,
        code: u64,
        data: u64,
        offset: u64,
    ) -> Option<Vec<(u64, Position)>> {
        let layout = &self.layout;
        // The table of calls follows the instructions.
        let calls =
            memory.field(code, CODE_START).wrapping_add(memory.int(code, layout.code_length)?);
        let header = memory.bytes(calls, maglev::HEADER)?;
        let (each, count) = maglev::calls(&header)?;
        let records = memory.bytes(calls + maglev::HEADER, LONGEST_TABLE.min(each * count))?;
        let entry = FIRST_ENTRY + ENTRY * maglev::list_at(&header, &records, offset + 1)?;
        let start = small(memory, data, ELEMENTS + 8 * (entry + 1));
        let frames = maglev::frames(&self.table(memory, data, ELEMENTS)?, start as usize)?;
        let each = |(function, bytecode)| {
            let function = self.constant(memory, data, function)?;
            Some((function, self.in_function(memory, function, bytecode).unwrap_or_default()))
        };
        frames
            .into_iter()
            .take(DEEPEST)
            .map(each)
            .collect::<Option<Vec<_>>>()
            .filter(|it| !it.is_empty())
    }

    /// The function at a place among the constants of optimized code.
    fn constant(&self, memory: &mut Direct, data: u64, place: u64) -> Option<u64> {
        let constants = untagged(memory.field(data, ELEMENTS + 8 * self.layout.inlined.0))?;
        // The reference may be a weak one.
        let reference = memory.field(constants + ELEMENTS, place.wrapping_mul(8)) & !2;
        self.layout
            .object(memory, reference)
            .filter(|it| it.1 == self.layout.types.shared)
            .map(|it| it.0)
    }
}

fn sizes_in(module: &Module) -> Option<Vec<u8>> {
    let symbol = [&module.elf].into_iter().chain(&module.debug).find_map(|elf| {
        let file = elf.parsed()?;
        let found = file.dynamic_symbols().chain(file.symbols()).find(|it| it.name() == Ok(SIZES));
        found.map(|it| (it.address(), it.size().min(3 * 256)))
    })?;
    Some(module.elf.bytes_at(symbol.0)?.get(..symbol.1 as usize)?.to_vec())
}
