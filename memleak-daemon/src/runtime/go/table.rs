//! The runtime's own table from code to functions and lines, which stripping leaves in place.

use std::sync::Arc;

use gimli::{EndianSlice, LittleEndian, Reader};

use crate::{
    arch::PAGE,
    model::Language,
    runtime::{lines::Line, memory::Memory},
    spans::Span,
    target::Module,
};

/// How the table begins in Go 1.18 and 1.19, and from 1.20 on.
const OLD: u32 = 0xffff_fff0;
const NEW: u32 = 0xffff_fff1;
/// How much of each of the file's data segments is searched.
const MOST_DATA: u64 = 64 << 20;
const LONGEST_NAME: usize = 1024;
/// The most that is read of one function's values, and of calls inlined in each other.
const LONGEST_VALUES: usize = 1 << 20;
const DEEPEST: usize = 64;
/// Where a function's record has its name, its values for files and lines, the count of its other
/// values, and its unit's first file.
const NAME: u64 = 4;
const FILES: u64 = 20;
const LINES: u64 = 24;
const VALUES: u64 = 28;
const UNIT: u64 = 32;
/// The places of what is inlined, among its values and among its data.
const INLINED: (u32, u32) = (2, 3);

/// The top folders of the standard library.
const STANDARD: &str = "archive bufio bytes cmp compress container context crypto database debug \
    embed encoding errors expvar flag fmt go hash html image index internal io iter log maps math \
    mime net os path plugin reflect regexp runtime slices sort strconv strings structs sync syscall \
    testing text time unicode unique vendor weak";

pub struct Table {
    module: Arc<Module>,
    bias: u64,
    is_old: bool,
    /// The bytes of each step in the code.
    step: u64,
    /// The addresses of its parts, as the process has them.
    names: Span,
    units: u64,
    files: u64,
    values: u64,
    functions: u64,
    count: u64,
    data: u64,
    text: Span,
    /// The variables that start out as zeros: those with pointers, and those without.
    pub zeroed: [Span; 2],
}

struct Function {
    record: u64,
    entry: u64,
}

impl Table {
    /// The runtime's record of its module begins with pointers to the table and to its names.
    pub fn find(memory: &mut impl Memory, module: &Arc<Module>, bias: u64) -> Option<Self> {
        let mut page = [0; PAGE as usize];
        for data in module.elf.data() {
            let start = data.start.wrapping_add(bias);
            let end = start.checked_add((data.end - data.start).min(MOST_DATA))?;
            for at in (start / PAGE * PAGE..end).step_by(PAGE as usize) {
                // The file has only a part of the first page and the last.
                let part = &mut page[..(end.min(at.saturating_add(PAGE)) - at.max(start)) as usize];
                let words = if memory.read(at.max(start), part) { part.as_chunks().0 } else { &[] };
                for (slot, word) in (at.max(start)..).step_by(8).zip(words) {
                    let header = module.elf.bytes_at(u64::from_le_bytes(*word).wrapping_sub(bias));
                    let magic = header.and_then(|it| Some(u32::from_le_bytes(*it.first_chunk()?)));
                    if matches!(magic, Some(OLD | NEW))
                        && let Some(table) = Self::at(memory, module, bias, slot)
                    {
                        return Some(table);
                    }
                }
            }
        }
        None
    }

    fn at(memory: &mut impl Memory, module: &Arc<Module>, bias: u64, record: u64) -> Option<Self> {
        let word: [u64; 41] = std::array::from_fn(|nth| memory.field(record, 8 * nth as u64));
        let (start, count) = (memory.word(word[0])?, memory.field(word[0], 8));
        let is_old = start as u32 == OLD;
        let agrees = word[1] == word[0].wrapping_add(memory.field(word[0], 32))
            && word[17] == count.wrapping_add(1)
            && count < 1 << 32;
        let zeroed = |at: usize| word[at]..word[at + 1].min(word[at].saturating_add(MOST_DATA));
        agrees.then(|| Self {
            module: module.clone(),
            bias,
            is_old,
            step: start >> 48 & 0xff,
            names: word[1]..word[1].saturating_add(word[2]),
            units: word[4],
            files: word[7],
            values: word[10],
            functions: word[13],
            count,
            data: word[if is_old { 38 } else { 40 }],
            text: word[22]..word[21],
            zeroed: [zeroed(28), zeroed(30)],
        })
    }

    fn bytes(&self, base: u64, offset: u64) -> Option<&[u8]> {
        self.module.elf.bytes_at(base.wrapping_add(offset).wrapping_sub(self.bias))
    }

    fn number(&self, base: u64, offset: u64) -> Option<u64> {
        Some(u32::from_le_bytes(*self.bytes(base, offset)?.first_chunk()?).into())
    }

    fn text(&self, base: u64, offset: u64) -> Option<Arc<str>> {
        let address = base.wrapping_add(offset).wrapping_sub(self.bias);
        self.module.elf.text_at(address, LONGEST_NAME).map(Into::into)
    }

    /// Whether the linker has kept a function.
    pub fn has(&self, function: &str) -> bool {
        let all = self.bytes(self.names.start, 0).unwrap_or_default();
        let names = &all[..all.len().min((self.names.end - self.names.start) as usize)];
        names.split(|&byte| byte == 0).any(|name| name == function.as_bytes())
    }

    fn function(&self, address: u64) -> Option<Function> {
        let offset = self.text.contains(&address).then(|| address - self.text.start)?;
        let (mut low, mut high) = (0, self.count);
        while high - low > 1 {
            let middle = low.midpoint(high);
            *if self.number(self.functions, 8 * middle)? <= offset {
                &mut low
            } else {
                &mut high
            } = middle;
        }
        let record = self.functions.wrapping_add(self.number(self.functions, 8 * low + 4)?);
        let entry = self.text.start.checked_add(self.number(record, 0)?)?;
        (entry <= address).then_some(Function { record, entry })
    }

    /// The name of the function whose code holds an address, and where that begins.
    pub fn name(&self, address: u64) -> Option<(Arc<str>, u64)> {
        let function = self.function(address)?;
        Some((self.text(self.names.start, self.number(function.record, NAME)?)?, function.entry))
    }

    /// `field` is where the function's record has the offset of the values.
    fn value(&self, function: &Function, field: u64, address: u64) -> Option<u64> {
        let start = self.number(function.record, field).filter(|&start| start != 0)?;
        let values = self.bytes(self.values, start)?;
        let steps = address.checked_sub(function.entry)?.checked_div(self.step)?;
        value_at(&values[..values.len().min(LONGEST_VALUES)], steps)
    }

    /// The calls at an address, innermost first. `None` if it isn't in Go's code.
    pub fn lines(&self, mut address: u64) -> Option<Vec<Line>> {
        let (function, mut lines) = (self.function(address)?, Vec::new());
        loop {
            let inlined = self.inlined(&function, address).filter(|_| lines.len() < DEEPEST);
            let name = inlined.map(|it| it.0).or(self.number(function.record, NAME))?;
            let file = self.value(&function, FILES, address).and_then(|nth| {
                let unit = self.number(function.record, UNIT)?;
                self.text(self.files, self.number(self.units, 4 * (unit + nth))?)
            });
            let name = self.text(self.names.start, name)?;
            lines.push(Line {
                language: Language::Go,
                package: package_of(&name, file.as_deref().unwrap_or_default()).map(Into::into),
                function: Some(name),
                number: self.value(&function, LINES, address).map(|line| line as u32),
                file,
            });
            let Some((_, caller)) = inlined else { return Some(lines) };
            address = function.entry.wrapping_add(caller);
        }
    }

    /// The name of what is inlined at an address, and an offset in the code that stands for its call.
    fn inlined(&self, function: &Function, address: u64) -> Option<(u64, u64)> {
        let (header, size, name) = if self.is_old { (40, 20, 12) } else { (44, 16, 4) };
        let values = self.number(function.record, VALUES)?;
        let data = self.number(function.record, header - 4)? >> 24;
        if values <= INLINED.0.into() || data <= INLINED.1.into() {
            return None;
        }
        let nth = self.value(function, header + 4 * u64::from(INLINED.0), address)?;
        let tree = self.number(function.record, header + 4 * (values + u64::from(INLINED.1)))?;
        let call = tree + size * nth + name;
        self.number(self.data, call).zip(self.number(self.data, call + 4))
    }
}

/// Pairs: the change of the value, and the steps for which it holds. A negative one is `None`.
fn value_at(values: &[u8], step: u64) -> Option<u64> {
    let (mut rest, mut value, mut end) = (EndianSlice::new(values, LittleEndian), -1i32, 0u64);
    while end <= step {
        let change = rest.read_uleb128_u32().ok().filter(|&change| change != 0 || end == 0)?;
        value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
        end = end.checked_add(rest.read_uleb128().ok()?)?;
    }
    value.try_into().ok()
}

/// The module that a function was fetched with, or `go` for the standard library and cgo's glue.
fn package_of<'a>(function: &'a str, file: &str) -> Option<&'a str> {
    let top = function.split(['/', '.']).next()?;
    let is_glue = ["._Cfunc_", "._C2func_", "._cgo"].iter().any(|mark| function.contains(mark));
    let is_fetched = file.contains("@v") || file.contains("/vendor/");
    let path = function.split('[').next()?;
    let folder = path.rfind('/').unwrap_or(0);
    match is_glue || STANDARD.split(' ').any(|name| name == top) {
        true => Language::Go.own_package(),
        false => is_fetched
            .then(|| &path[..path[folder..].find('.').map_or(path.len(), |it| folder + it)]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_change_both_ways_and_end() {
        let values = [0, 2, 0x94, 1, 3, 3, 1, 0];
        let found = [0, 2, 4, 5, 6].map(|step| value_at(&values, step));
        assert_eq!(found, [None, Some(73), Some(73), Some(71), None]);
    }

    #[test]
    fn only_the_users_own_code_has_no_package() {
        for (function, file, package) in [
            ("main.(*Till).keep", "/src/till.go", None),
            ("shop/internal/cart.Add", "/src/cart.go", None),
            ("net/http.(*conn).serve", "net/http/server.go", Some("go")),
            ("main._Cfunc_CString", "_cgo_gotypes.go", Some("go")),
            ("example.com/db.Open[go.shape/x.T]", "/m/db@v1.2.0/db.go", Some("example.com/db")),
        ] {
            assert_eq!(package_of(function, file), package, "{function}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_step_lies_past_the_end_of_any_values(values in prop::collection::vec(0..128u8, 0..99)) {
            prop_assert_eq!(value_at(&values, 1 << 20), None);
        }
    }
}
