//! Names the C++ class of a block that starts with a vtable pointer.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    Block,
    pointers::Pointers,
    process::{Image, demangle},
    survey::Survey,
};
use crate::spans;

/// How many different addresses are tried as vtables.
const MOST_VTABLES: usize = 200_000;

pub struct Classes<'a> {
    modules: &'a [Image],
    pointers: &'a Pointers,
    known: FxHashMap<u64, Option<Rc<str>>>,
}

impl<'a> Classes<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let pointers = &survey.graph.snapshot.pointers;
        Self { modules: &survey.modules, pointers, known: FxHashMap::default() }
    }

    pub fn of(&mut self, block: &Block) -> Option<Rc<str>> {
        let vtable = self.pointers.get(block.address).filter(|_| block.size >= 8)?;
        self.module(vtable).filter(|_| vtable.is_multiple_of(8))?;
        if !self.known.contains_key(&vtable) && self.known.len() < MOST_VTABLES {
            let name = self.by_symbol(vtable).or_else(|| self.by_type_info(vtable));
            self.known.insert(vtable, name.map(Rc::from));
        }
        self.known.get(&vtable)?.clone()
    }

    fn module(&self, address: u64) -> Option<&'a Image> {
        spans::find(self.modules, address, |module| &module.span)
    }

    /// Works without run-time type information.
    fn by_symbol(&self, vtable: u64) -> Option<String> {
        let symbol = spans::find(&self.module(vtable)?.variables, vtable, |s| &s.span)?;
        class_name(symbol.name.strip_prefix("_ZTV")?)
    }

    /// Works on stripped files. Before a vtable lie a zero and the address of its `type_info`,
    /// whose second word points to the mangled name.
    fn by_type_info(&self, vtable: u64) -> Option<String> {
        let word = |address: u64| {
            let in_file = || self.module(address)?.file_bytes(address)?.first_chunk().copied();
            self.pointers.get(address).or_else(|| in_file().map(u64::from_le_bytes))
        };
        word(vtable.checked_sub(16)?).filter(|&offset| offset == 0)?;
        let name = word(word(vtable - 8)?.checked_add(8)?)?;
        let bytes = self.module(name)?.file_bytes(name)?;
        let name = std::ffi::CStr::from_bytes_until_nul(&bytes[..bytes.len().min(1024)]).ok()?;
        class_name(name.to_str().ok()?.trim_start_matches('*'))
    }
}

fn class_name(mangled: &str) -> Option<String> {
    let is_class = mangled.starts_with(|c: char| c.is_ascii_digit() || "NSZ".contains(c));
    let text = demangle(&format!("_ZTS{mangled}"));
    text.strip_prefix("typeinfo name for ").filter(|_| is_class).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_class_names_pass() {
        assert_eq!(class_name("N3app7SessionE").as_deref(), Some("app::Session"));
        for text in ["i", "hello", "200 OK", "3abcdef", ""] {
            assert_eq!(class_name(text), None, "{text}");
        }
    }
}
