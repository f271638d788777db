//! Java's frames: the interpreter's by their notes, and compiled ones by the VM's records of its code.

use std::sync::Arc;

use memleak_common::{Rule, RuleKind};

use super::{streams::Stream, vm::Vm};
use crate::{
    model::{Language, runtime::is_the_jdks},
    runtime::{
        lines::Line,
        memory::{Direct, Memory},
        weaver::{Code, Return},
    },
    target::Module,
};

const MOST_HEAPS: u64 = 8;
/// The most steps back to the start of a piece of code, and calls inlined in each other.
const MOST_HOPS: usize = 4096;
const DEEPEST: usize = 128;
const FREE_SEGMENT: u64 = 0xff;
/// The most that is read of a method's lines, and what three packed numbers take.
const LONGEST_TABLE: u64 = 256 << 10;
const SCOPE_BYTES: u64 = 15;
const HAS_LINES: u64 = 1;

struct Frames {
    module: Arc<Module>,
    /// It is read once there is generated code, and so the VM has started.
    vm: Option<Option<Vm>>,
}

pub fn code(module: &Arc<Module>) -> Option<Box<dyn Code>> {
    Vm::is_in(module).then(|| Box::new(Frames { module: module.clone(), vm: None }) as _)
}

impl Frames {
    fn reading<'a, 'b>(
        &'a mut self,
        memory: &'a mut Direct<'b>,
        at: Return,
    ) -> Option<Reading<'a, 'b>> {
        let bias = at.in_file.is_none().then_some(memory.bias)?;
        let vm = self.vm.get_or_insert_with(|| Vm::read(memory, &self.module, bias).ok());
        Some(Reading { vm: vm.as_ref()?, memory })
    }
}

impl Code for Frames {
    fn language(&self) -> Language {
        Language::Java
    }

    fn rule(&mut self, memory: &mut Direct, at: Return) -> Option<Rule> {
        let mut reading = self.reading(memory, at)?;
        if reading.is_interpreted(at.pc)? {
            return Some(Rule::plain(RuleKind::Bytecode));
        }
        let blob = reading.blob(at.pc)?;
        Some(match reading.int(blob, "CodeBlob::_frame_size")? {
            words @ 1..0x100_0000 => Rule::new(RuleKind::Sp, 8 * words as i64, -8, -16),
            _ => Rule::FRAME_POINTER,
        })
    }

    fn lines(&mut self, memory: &mut Direct, at: Return, notes: [u64; 2]) -> Option<Vec<Line>> {
        let mut reading = self.reading(memory, at)?;
        let calls = match reading.is_interpreted(at.pc)? {
            true => vec![(notes[0], reading.bytecode(notes))],
            false => {
                let blob = reading.blob(at.pc)?;
                reading.compiled(blob, at.pc).unwrap_or_default()
            }
        };
        let line = |(method, bytecode)| {
            reading.line(method, bytecode).unwrap_or(Line::unnamed(Language::Java))
        };
        // What method handles are compiled to comes and goes.
        let is_glue = |line: &Line| {
            line.function.as_ref().is_some_and(|it| it.starts_with("java.lang.invoke."))
        };
        Some(calls.into_iter().map(line).filter(|line| !is_glue(line)).collect())
    }
}

struct Reading<'a, 'b> {
    vm: &'a Vm,
    memory: &'a mut Direct<'b>,
}

impl Reading<'_, '_> {
    fn word(&mut self, base: u64, field: &str) -> Option<u64> {
        self.vm.word(self.memory, base, field)
    }

    fn int(&mut self, base: u64, field: &str) -> Option<u64> {
        self.vm.int(self.memory, base, field)
    }

    /// `base` plus the offset that a blob has in a field.
    fn after(&mut self, base: u64, blob: u64, field: &str) -> Option<u64> {
        Some(base.wrapping_add(self.int(blob, field)?))
    }

    fn is_interpreted(&mut self, pc: u64) -> Option<bool> {
        let queue = self.word(0, "AbstractInterpreter::_code")?;
        let start = self.word(queue, "StubQueue::_stub_buffer").unwrap_or(0);
        Some(pc.wrapping_sub(start) < self.int(queue, "StubQueue::_buffer_limit").unwrap_or(0))
    }

    /// Each segment of a heap of code has a byte that says how far back to go for its start.
    fn blob(&mut self, pc: u64) -> Option<u64> {
        let heaps = self.word(0, "CodeCache::_heaps")?;
        let count = self.int(heaps, "GrowableArrayBase::_len|GenericGrowableArray::_len")?;
        let first = self.word(heaps, "GrowableArray<int>::_data")?;
        let (heap, start) = (0..count.min(MOST_HEAPS)).find_map(|nth| {
            let heap = self.memory.field(first, 8 * nth);
            let space = self.vm.at(heap, "CodeHeap::_memory")?;
            let span =
                self.word(space, "VirtualSpace::_low")?..self.word(space, "VirtualSpace::_high")?;
            span.contains(&pc).then_some((heap, span.start))
        })?;
        let shift = self.int(heap, "CodeHeap::_log2_segment_size").filter(|&shift| shift < 16)?;
        let map = self.word(self.vm.at(heap, "CodeHeap::_segmap")?, "VirtualSpace::_low")?;
        let mut segment = (pc - start) >> shift;
        for _ in 0..MOST_HOPS {
            match self.memory.byte(map, segment).filter(|&back| back != FREE_SEGMENT)? {
                0 => return self.vm.at(start + (segment << shift), "HeapBlock"),
                back => segment = segment.checked_sub(back)?,
            }
        }
        None
    }

    /// Of the interpreter's method and its pointer into that.
    fn bytecode(&mut self, [method, pointer]: [u64; 2]) -> Option<u64> {
        let fixed = self.word(method, "Method::_constMethod")?;
        pointer.checked_sub(self.vm.at(fixed, "ConstMethod")?)
    }

    /// The methods at a return address, innermost first, each with its bytecode. `None` for a stub.
    fn compiled(&mut self, blob: u64, pc: u64) -> Option<Vec<(u64, Option<u64>)>> {
        let name = self.word(blob, "CodeBlob::_name")?;
        self.memory.c_text(name, 16).filter(|name| name.ends_with("nmethod"))?;
        let method = self.word(blob, "nmethod::_method|CompiledMethod::_method")?;
        Some(self.scopes(blob, pc).filter(|it| !it.is_empty()).unwrap_or(vec![(method, None)]))
    }

    fn scopes(&mut self, blob: u64, pc: u64) -> Option<Vec<(u64, Option<u64>)>> {
        // From JDK 23 on, these parts lie apart from the code.
        let apart = self.word(blob, "nmethod::_immutable_data");
        let places = self.after(apart.unwrap_or(blob), blob, "nmethod::_scopes_pcs_offset")?;
        let (scopes, end) = match apart {
            Some(data) => {
                self.after(data, blob, "nmethod::_scopes_data_offset").map(|it| (it, it))?
            }
            None => {
                let end = self.after(blob, blob, "nmethod::_dependencies_offset")?;
                (self.word(blob, "CompiledMethod::_scopes_data_begin")?, end)
            }
        };
        let methods = match self.word(blob, "CodeBlob::_mutable_data") {
            Some(data) => self.after(data, blob, "CodeBlob::_relocation_size")?,
            None if apart.is_none() => self.after(blob, blob, "nmethod::_metadata_offset")?,
            None => {
                let offset = self.vm.short(self.memory, blob, "nmethod::_metadata_offset")?;
                self.after(blob.wrapping_add(offset), blob, "CodeBlob::_data_offset")?
            }
        };
        let start = self.word(blob, "CodeBlob::_code_begin");
        let start = start.or_else(|| self.after(blob, blob, "CodeBlob::_code_offset"))?;
        let (mut scope, mut calls) =
            (self.scope_at(places..end, pc.wrapping_sub(start))?, Vec::new());
        while scope != 0 && calls.len() < DEEPEST {
            let bytes = self.memory.bytes(scopes.wrapping_add(scope), SCOPE_BYTES)?;
            let mut stream = Stream::new(&bytes, self.vm.version);
            let [caller, method, bytecode] = [(); 3].map(|()| stream.number().map(u64::from));
            let method = self.memory.field(methods, 8 * method?.checked_sub(1)?);
            // The first stands for the method's entry.
            calls.push((method, Some(bytecode?.saturating_sub(1))));
            scope = caller?;
        }
        Some(calls)
    }

    /// `places` has a record for each call, by its offset in the code.
    fn scope_at(&mut self, places: std::ops::Range<u64>, offset: u64) -> Option<u64> {
        let size = self.vm.get("PcDesc")?;
        let (mut low, mut high) = (0, places.end.checked_sub(places.start)?.checked_div(size)?);
        while low < high {
            let middle = low.midpoint(high);
            let place = places.start + size * middle;
            match i64::from(self.int(place, "PcDesc::_pc_offset")? as i32).cmp(&(offset as i64)) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => {
                    return self.int(place, "PcDesc::_scope_decode_offset");
                }
            }
        }
        None
    }

    fn line(&mut self, method: u64, bytecode: Option<u64>) -> Option<Line> {
        let (vm, fixed) = (self.vm, self.word(method, "Method::_constMethod")?);
        let pool = self.word(fixed, "ConstMethod::_constants")?;
        let class = self.word(pool, "ConstantPool::_pool_holder")?;
        let owner = vm.class_name(self.memory, class)?;
        let name = vm.short(self.memory, fixed, "ConstMethod::_name_index")?;
        let file = vm.short(self.memory, pool, "ConstantPool::_source_file_name_index");
        let file =
            file.or_else(|| vm.short(self.memory, class, "InstanceKlass::_source_file_name_index"));
        Some(Line {
            language: Language::Java,
            function: Some(format!("{owner}.{}", vm.constant(self.memory, pool, name)?).into()),
            file: file.and_then(|file| vm.constant(self.memory, pool, file)).map(Into::into),
            number: bytecode.and_then(|bytecode| self.number(fixed, bytecode)),
            package: Language::Java.own_package().filter(|_| is_the_jdks(&owner)).map(Into::into),
        })
    }

    /// The table follows the bytecodes.
    fn number(&mut self, fixed: u64, bytecode: u64) -> Option<u32> {
        let vm = self.vm;
        let flags =
            vm.short(self.memory, fixed, "ConstMethod::_flags._flags|ConstMethod::_flags")?;
        let code = vm.short(self.memory, fixed, "ConstMethod::_code_size")?;
        let start =
            vm.get("ConstMethod").filter(|_| flags & HAS_LINES != 0 && bytecode < code)? + code;
        let length = (8 * self.int(fixed, "ConstMethod::_constMethod_size")?).checked_sub(start)?;
        let table = self.memory.bytes(fixed.wrapping_add(start), length.min(LONGEST_TABLE))?;
        Stream::new(&table, vm.version).line_at(bytecode)
    }
}
