//! Names the Python frames that the kernel programs send, and puts them among the native ones.

use memleak_common::Interpreted;
use rustc_hash::FxHashMap;

use super::{
    build::Interpreter,
    layout::{LENGTH, Layout},
    lines::line_at,
    package::package_of,
};
use crate::{
    model::Language,
    runtime::{
        lines::{Line, Lines},
        memory::{Direct, Memory},
    },
    spans::{self, Span},
    target::space::AddressSpace,
};

/// Past this many places, they are read again.
const MOST_PLACES: usize = 1 << 17;
const LONGEST_PATH: u64 = 1024;
const LONGEST_TABLE: u64 = 256 << 10;
/// Where a `bytes` has its contents.
const BYTES: u64 = 32;
/// From 3.12 on, a frame with at least this mark stands for the native call, and runs no code.
const SHIM: u8 = 3;

pub struct Frames {
    pub interpreter: Interpreter,
    evaluator: Vec<Span>,
    /// `None` for a frame that is not the program's.
    places: FxHashMap<Interpreted, Option<u64>>,
}

impl Frames {
    pub fn new(interpreter: Interpreter) -> Self {
        Self { evaluator: interpreter.evaluator(), interpreter, places: FxHashMap::default() }
    }

    /// Puts each Python frame before the native call that runs it. All are innermost first.
    pub fn weave(
        &mut self,
        (space, lines): (&dyn AddressSpace, &mut Lines),
        (native, is_complete): (&[u64], bool),
        words: &[u64],
    ) -> Vec<u64> {
        let mut frames = words.as_chunks().0.iter().copied().map(Interpreted::unpack);
        let (minor, mut woven) = (self.interpreter.layout.minor, Vec::new());
        let ends_call = |frame: &Interpreted| match minor {
            ..11 => true,
            11 => frame.mark != 0,
            12.. => frame.mark >= SHIM,
        };
        for &pc in native {
            if spans::find(&self.evaluator, pc.wrapping_sub(1), |span| span).is_some() {
                for frame in frames.by_ref() {
                    woven.extend(self.entry(space, lines, frame));
                    if ends_call(&frame) {
                        break;
                    }
                }
            }
            woven.push(pc);
        }
        // Beyond a whole native stack, they would be another thread's.
        woven.extend(frames.filter(|_| !is_complete).filter_map(|it| self.entry(space, lines, it)));
        woven
    }

    fn entry(
        &mut self,
        space: &dyn AddressSpace,
        lines: &mut Lines,
        frame: Interpreted,
    ) -> Option<u64> {
        let Interpreter { module, bias, layout, .. } = &self.interpreter;
        if layout.minor >= 12 && frame.mark >= SHIM {
            return None;
        }
        if self.places.len() >= MOST_PLACES {
            self.places.clear();
        }
        *self.places.entry(frame).or_insert_with(|| {
            let memory = &mut Direct { space, file: &module.elf, bias: *bias };
            match read(layout, memory, frame) {
                // The interpreter's own helpers have their names for files.
                Some(line) if line.function == line.file => None,
                line => Some(lines.entry(line.unwrap_or(Line::unnamed(Language::Python)))),
            }
        })
    }
}

/// `None` if the code has been freed since.
fn read(layout: &Layout, memory: &mut impl Memory, frame: Interpreted) -> Option<Line> {
    let (code, fields) = (frame.code, layout.code);
    let names = [0, 8, 16].map(|offset| memory.field(code, fields.file + offset));
    if Interpreted::identity(names) != frame.identity {
        return None;
    }
    let offset = match layout.minor {
        ..=9 => i64::from(frame.position as i32),
        10 => 2 * i64::from(frame.position as i32),
        _ => i64::from(
            frame.position.wrapping_sub(code.wrapping_add(fields.instructions) as u32) as i32
        ),
    };
    let table = memory.field(code, fields.lines);
    let mut bytes = vec![0; memory.field(table, LENGTH).min(LONGEST_TABLE) as usize];
    let first = i64::from(memory.field(code, fields.first_line) as i32);
    let step = match u64::try_from(offset) {
        Ok(offset) if memory.read(table.wrapping_add(BYTES), &mut bytes) => {
            line_at(layout.minor, &bytes, offset)
        }
        Ok(_) => None,
        // It has not begun to run.
        Err(_) => Some(0),
    };
    let file = layout.text(memory, names[0], LONGEST_PATH)?;
    Some(Line {
        language: Language::Python,
        package: package_of(&file).map(Into::into),
        function: Some(layout.name(memory, names[1])?.into()),
        file: Some(file.into()),
        number: step.and_then(|step| (first + step).try_into().ok()).filter(|&number| number > 0),
    })
}
