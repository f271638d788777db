//! Recognises an interpreter in a file, and finds the parts of its code that matter.

use std::sync::Arc;

use memleak_common::{Cookie, Field, NO_FIELD, Op};

use super::layout::{BASIC_SIZE, Layout, NEXT_THREAD};
use crate::{
    arch::{self, Birth, Code, Hook, Referent},
    spans::Span,
    target::{Module, Probe},
};

/// The most code that is searched for births, and the most places kept.
const MOST_CODE: u64 = 64 << 20;
const MOST_BIRTHS: usize = 1024;
/// The size of a plain `object`, in a usual build.
const HEADER: u64 = 16;

/// An interpreter, as one process has loaded it.
#[derive(Clone)]
pub struct Interpreter {
    pub module: Arc<Module>,
    /// What the process adds to the file's addresses, which the rest of these are.
    pub bias: u64,
    runtime: u64,
    evaluator: u64,
    new_reference: Option<u64>,
    pub(super) layout: Layout,
}

impl Interpreter {
    /// `None` if the file is none; an error, for the user, if it is one that is not understood.
    /// `bias` is given an address in the file's code.
    pub fn of(
        module: &Arc<Module>,
        bias: impl FnOnce(u64) -> Option<u64>,
    ) -> Option<Result<Self, String>> {
        let elf = &module.elf;
        let [pypy, evaluator, object, runtime, version, of_10, of_9, new_reference] =
            elf.exports([
                "pypy_setup_home",
                "_PyEval_EvalFrameDefault",
                "PyBaseObject_Type",
                "_PyRuntime",
                "Py_Version",
                "Py_NewRef",
                "PyCMethod_New",
                "_Py_NewReference",
            ]);
        let unknown = |what: &str| {
            Some(Err(format!(
                "{} is {what}, which memleak does not understand, so its objects have no classes \
                 and its stacks only native frames. It knows CPython 3.9 to 3.14, with the GIL",
                module.name
            )))
        };
        if pypy.is_some() {
            return unknown("PyPy");
        }
        let (evaluator, object) = (evaluator?, object?);
        let word = |at: u64| Some(u64::from_le_bytes(*elf.bytes_at(at)?.first_chunk()?));
        let (major, minor) = match version.and_then(word) {
            Some(version) => ((version >> 24) as u8, (version >> 16) as u8),
            None if of_10.is_some() => (3, 10),
            None if of_9.is_some() => (3, 9),
            None => return unknown("a Python older than 3.9"),
        };
        let runtime = runtime.filter(|_| major == 3);
        let layout = Layout::of(minor, |offset| word(runtime?.wrapping_add(offset)));
        let Some((runtime, layout)) = runtime.zip(layout) else {
            return unknown(&format!("Python {major}.{minor}"));
        };
        if word(object.wrapping_add(BASIC_SIZE)) != Some(HEADER) {
            return unknown(&format!("a free-threaded or tracing build of Python 3.{minor}"));
        }
        let (module, bias) = (module.clone(), bias(evaluator)?);
        Some(Ok(Self { module, bias, runtime, evaluator, new_reference, layout }))
    }

    /// The address of the pointer to the main interpreter's state.
    pub(super) fn state(&self) -> u64 {
        self.runtime.wrapping_add(self.bias).wrapping_add(self.layout.interpreter)
    }

    /// What the kernel programs need to walk its frames.
    pub fn field(&self, field: Field) -> u64 {
        let Layout { first_thread, thread, frame, code, .. } = self.layout;
        match field {
            Field::State => self.state(),
            Field::FirstThread => first_thread,
            Field::NextThread => NEXT_THREAD,
            Field::ThreadId => thread.id,
            Field::Frame => thread.frame,
            Field::Through => thread.through.unwrap_or(NO_FIELD),
            Field::Caller => frame.caller,
            Field::Code => frame.code,
            Field::Position => frame.position,
            Field::Mark => frame.mark.unwrap_or(NO_FIELD),
            Field::Identity => code.file,
        }
    }

    /// The size of the mappings that its allocator cuts up.
    pub fn arena_bytes(&self) -> u64 {
        if self.layout.minor < 10 { 256 << 10 } else { 1 << 20 }
    }

    /// Whether an address of the process's is in the file, as the built-in classes are.
    pub fn holds(&self, address: u64) -> bool {
        self.module.elf.bytes_at(address.wrapping_sub(self.bias)).is_some()
    }

    /// The function that runs Python code, and the part of it that the compiler set aside as cold.
    pub(super) fn evaluator(&self) -> Vec<Span> {
        let elf = &self.module.elf;
        let Some(main) = elf.function_at(self.evaluator) else { return Vec::new() };
        let targets = arch::jumps_out(elf, main.clone()).into_iter();
        // A function that is jumped to as a tail call begins with no frame.
        let parts = targets.filter(|&to| elf.rule_at(to) != Some(arch::rule_at_entry(elf.isa())));
        let parts = crate::spans::merge(parts.filter_map(|to| elf.function_at(to)).chain([main]));
        let moved = |it: Span| it.start.wrapping_add(self.bias)..it.end.wrapping_add(self.bias);
        parts.into_iter().map(moved).collect()
    }

    /// A probe for each place that gives an object its first reference.
    ///
    /// Each such place asks whether tracemalloc is on, and would then pass it the object. So they
    /// are found wherever the compiler has inlined them, and see objects from free lists too.
    pub fn births(&self) -> Vec<Probe> {
        let elf = &self.module.elf;
        let hook = self.new_reference.and_then(|at| Hook::of(elf, at, self.runtime));
        let Some(hook) = hook else { return Vec::new() };
        let births = elf.functions(MOST_CODE).flat_map(|it| arch::births(elf, it, &hook));
        let probe = |(place, Birth { address, object }): (usize, Birth)| {
            let (register, offset) = match object {
                Referent::Register(register, offset) => (register, offset),
                Referent::Stacked(offset) => (Cookie::ABSENT, offset),
            };
            let words = u8::try_from(offset / 8).ok().filter(|_| offset.is_multiple_of(8))?;
            Some(Probe {
                function: String::new(),
                address,
                file_offset: elf.code_offset(address)?,
                op: Op::Born,
                // Past 256, places share a counter, which can only change how soon each gets a turn.
                cookie: Cookie::birth(register, words, place as u8),
            })
        };
        births.take(MOST_BIRTHS).enumerate().filter_map(probe).collect()
    }
}
