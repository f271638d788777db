//! Go's frames, which all have frame pointers, on the goroutine's stack and on its thread's.

use std::sync::Arc;

use memleak_common::{IS_AARCH64, Rule, RuleKind};

use super::table::Table;
use crate::{
    model::Language,
    runtime::{
        lines::Line,
        memory::Direct,
        weaver::{Code, Return},
    },
    target::Module,
};

/// The runtime's functions whose callers are on another stack, and those that have none.
const SWITCHES: [&str; 3] = ["asmcgocall", "cgocallback", "systemstack"];
const FIRST: [&str; 5] = ["goexit", "mstart", "rt0_go", "mcall", "morestack"];

struct Frames {
    module: Arc<Module>,
    /// It is looked for once the program has called from its file, and so has been relocated.
    table: Option<Option<Table>>,
}

pub fn code(module: &Arc<Module>) -> Option<Box<dyn Code>> {
    module.elf.is_go().then(|| Box::new(Frames { module: module.clone(), table: None }) as _)
}

impl Frames {
    fn table(&mut self, memory: &mut Direct, at: Return) -> Option<&Table> {
        let bias = at.in_file.map(|_| memory.bias)?;
        self.table.get_or_insert_with(|| Table::find(memory, &self.module, bias)).as_ref()
    }
}

impl Code for Frames {
    fn language(&self) -> Language {
        Language::Go
    }

    fn rule(&mut self, memory: &mut Direct, at: Return) -> Option<Rule> {
        let (name, _) = self.table(memory, at)?.name(at.pc - 1)?;
        Some(match name.strip_prefix("runtime.").unwrap_or_default() {
            "asmcgocall" if IS_AARCH64 => Rule::plain(RuleKind::Goroutine),
            name if SWITCHES.contains(&name) => Rule::plain(RuleKind::Switch),
            name if FIRST.contains(&name) => Rule::plain(RuleKind::Outermost),
            _ => Rule::FRAME_POINTER,
        })
    }

    fn lines(&mut self, memory: &mut Direct, at: Return, _: [u64; 2]) -> Option<Vec<Line>> {
        self.table(memory, at)?.lines(at.pc - 1)
    }
}
