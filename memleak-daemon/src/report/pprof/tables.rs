//! The tables that a profile's samples point into, each entry stored once.

use std::collections::HashMap;

use super::proto::{Function, Line, Location, Mapping, Profile};
use crate::{
    model::{Frame, ModuleFile, Process},
    units::printable,
};

#[derive(Default)]
pub struct Tables<'a> {
    profile: Profile,
    texts: HashMap<String, i64>,
    mappings: HashMap<(i64, i64), u64>,
    functions: HashMap<(i64, i64), u64>,
    locations: HashMap<(u64, &'a [Frame]), u64>,
}

impl<'a> Tables<'a> {
    pub fn new() -> Self {
        let mut tables = Self::default();
        // The format reserves index zero for it.
        tables.text("");
        tables
    }

    /// A profile with the tables and nothing else.
    pub fn finish(self) -> Profile {
        self.profile
    }

    /// pprof prints these as they are, so they are made safe for a terminal.
    pub fn text(&mut self, text: &str) -> i64 {
        if let Some(&index) = self.texts.get(text) {
            return index;
        }
        let index = self.profile.string_table.len() as i64;
        self.profile.string_table.push(printable(text).into_owned());
        self.texts.insert(text.to_owned(), index);
        index
    }

    /// The id of each of a process's modules.
    pub fn mappings(&mut self, process: &Process) -> Vec<u64> {
        // Viewers take the first mapping for the program.
        let program = process.modules.iter().find(|m| process.executable.as_ref() == Some(&m.path));
        if let Some(program) = program {
            self.mapping(program);
        }
        process.modules.iter().map(|module| self.mapping(module)).collect()
    }

    fn mapping(&mut self, module: &ModuleFile) -> u64 {
        let filename = self.text(&module.path);
        let build_id = self.text(module.build_id.as_deref().unwrap_or_default());
        *self.mappings.entry((filename, build_id)).or_insert_with(|| {
            let id = self.profile.mapping.len() as u64 + 1;
            // A mapping that spans everything tells pprof that addresses are the ELF file's own.
            let memory_limit = u64::MAX;
            self.profile.mapping.push(Mapping {
                id,
                memory_limit,
                filename,
                build_id,
                has_functions: true,
            });
            id
        })
    }

    /// One for each call of a stack. `mappings` are those of its process.
    pub fn locations(&mut self, frames: &'a [Frame], mappings: &[u64]) -> Vec<u64> {
        let calls = frames.split_inclusive(|frame| !frame.inlined);
        calls.map(|call| self.location(call, mappings)).collect()
    }

    fn location(&mut self, call: &'a [Frame], mappings: &[u64]) -> u64 {
        let outer = call.last();
        let mapping = outer.and_then(|frame| mappings.get(frame.module_index? as usize));
        let mapping_id = mapping.copied().unwrap_or(0);
        if let Some(&id) = self.locations.get(&(mapping_id, call)) {
            return id;
        }
        let id = self.profile.location.len() as u64 + 1;
        let address = outer.and_then(|frame| frame.offset).unwrap_or(0);
        let line = call.iter().map(|frame| self.line(frame)).collect();
        self.profile.location.push(Location { id, mapping_id, address, line });
        self.locations.insert((mapping_id, call), id);
        id
    }

    fn line(&mut self, frame: &Frame) -> Line {
        let name = self.text(&frame.label());
        let filename = self.text(frame.file.as_deref().unwrap_or_default());
        let function_id = *self.functions.entry((name, filename)).or_insert_with(|| {
            let id = self.profile.function.len() as u64 + 1;
            self.profile.function.push(Function { id, name, filename });
            id
        });
        Line { function_id, line: frame.line.unwrap_or(0).into() }
    }
}
