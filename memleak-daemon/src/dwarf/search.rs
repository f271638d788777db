//! Finds the units that may hold a variable, a definition or a function, without parsing the others.
//!
//! An address or a name's offset stands in the file as plain bytes. A match is only a hint, which the
//! unit's outline then confirms.

use std::{
    cell::{Cell, OnceCell},
    ops::Range,
    rc::Rc,
};

use gimli::Section;
use memchr::memmem::Finder;

use super::{
    file::{At, File, Unit, text},
    outline::{Fixed, Outline},
};

/// So much is searched, and so resident, at a time.
const WINDOW: usize = 4 << 20;
/// All searches of one file together.
const MOST_SEARCHED: usize = 16 << 30;
const MOST_VARIABLES: usize = 4 << 20;
/// For one question: the places in a table that are followed, and the units that are outlined.
const MOST_PLACES: usize = 8;
const MOST_TRIED: usize = 64;
/// A location of nine bytes that is `DW_OP_addr`, and one of ten that begins with `DW_OP_const8u`.
const ADDRESS: [u8; 2] = [9, 0x03];
const THREAD_LOCAL: [u8; 2] = [10, 0x0e];

pub struct Index<'a> {
    pub file: File<'a>,
    /// The addresses that the module takes, and the size of its thread-local storage.
    extent: (Range<u64>, u64),
    /// What look like variables' locations, sorted, each with its offset.
    variables: OnceCell<Vec<(Fixed, usize)>>,
    /// Where each unit's part of the table of addresses begins, sorted; the same for that of strings.
    bases: OnceCell<[Vec<(usize, At)>; 2]>,
    code: OnceCell<Vec<(Range<u64>, usize)>>,
    searched: Cell<usize>,
}

impl<'a> Index<'a> {
    pub fn new(file: File<'a>, addresses: Range<u64>, tls_size: u64) -> Self {
        let (variables, bases, code, searched) = Default::default();
        Self { file, extent: (addresses, tls_size), variables, bases, code, searched }
    }

    /// The offsets of a needle in a section.
    fn find<'b>(
        &'b self,
        section: &'a [u8],
        needle: &[u8],
    ) -> impl Iterator<Item = usize> + use<'a, 'b> {
        let finder = Finder::new(needle).into_owned();
        let starts = (0..section.len()).step_by(WINDOW);
        starts.take_while(|_| self.searched.get() < MOST_SEARCHED).flat_map(move |start| {
            let window =
                &section[start..section.len().min(start + WINDOW + finder.needle().len() - 1)];
            self.searched.set(self.searched.get() + window.len());
            let found = Vec::from_iter(finder.find_iter(window).map(|at| start + at));
            self.file.release(&section[..start]);
            found
        })
    }

    fn info(&self, in_supplement: bool) -> &'a [u8] {
        self.file.part(in_supplement).map_or(&[], |it| it.debug_info.reader().slice())
    }

    /// The first answer that the outline of a unit with one of the `hints` gives.
    fn confirm<T>(
        &self,
        hints: impl Iterator<Item = At>,
        answer: impl Fn(&Unit<'a>, &Outline<'a>) -> Option<T>,
    ) -> Option<T> {
        let mut last = None;
        let starts = hints.filter_map(|at| Some(self.file.bounds(at)?.0));
        let units = starts.filter(|&start| last.replace(start) != Some(start)).take(MOST_TRIED);
        units
            .filter_map(|start| self.file.unit(start))
            .find_map(|it| answer(&it, self.file.outline(&it)))
    }

    pub fn variable(&self, place: Fixed) -> Option<At> {
        let all = self.variables.get_or_init(|| self.list_variables());
        let alike =
            all[all.partition_point(|it| it.0 < place)..].iter().take_while(|it| it.0 == place);
        let direct = alike.map(|&(_, offset)| At { in_supplement: false, offset });
        let table = self.file.part(false)?.debug_addr.reader().slice();
        let (Fixed::Address(number) | Fixed::ThreadLocal(number)) = place;
        let listed = self.find(table, &number.to_le_bytes()).take(MOST_PLACES);
        let hints = direct.chain(listed.flat_map(|offset| self.owners(0, offset)));
        self.confirm(hints, |unit, outline| Some(unit.at(*outline.variables.get(&place)?)))
    }

    fn list_variables(&self) -> Vec<(Fixed, usize)> {
        let (info, (addresses, tls_size)) = (self.info(false), &self.extent);
        let located = |needle: [u8; 2]| {
            let number = move |at: usize| {
                Some((u64::from_le_bytes(*info.get(at + 2..)?.first_chunk()?), at))
            };
            self.find(info, &needle).filter_map(number)
        };
        let globals = located(ADDRESS).filter(|it| addresses.contains(&it.0));
        let mut all =
            Vec::from_iter(globals.map(|it| (Fixed::Address(it.0), it.1)).take(MOST_VARIABLES));
        if *tls_size > 0 {
            let locals = located(THREAD_LOCAL).filter(|it| it.0 < *tls_size).take(MOST_VARIABLES);
            all.extend(locals.map(|it| (Fixed::ThreadLocal(it.0), it.1)));
        }
        all.sort_unstable();
        all
    }

    /// The units that have an offset in the table of addresses (0) or of strings (1).
    fn owners(&self, table: usize, offset: usize) -> impl Iterator<Item = At> {
        let bases = &self.bases.get_or_init(|| {
            let mut bases = [Vec::new(), Vec::new()];
            for (start, unit) in self.file.starts().filter_map(|it| Some((it, self.file.peek(it)?)))
            {
                bases[0].push((unit.addr_base.0, start));
                bases[1].push((unit.str_offsets_base.0, start));
            }
            self.file.release(self.info(false));
            bases.iter_mut().for_each(|it| it.sort_by_key(|it| it.0));
            bases
        })[table];
        let before = &bases[..bases.partition_point(|it| it.0 <= offset)];
        before.chunk_by(|a, b| a.0 == b.0).next_back().into_iter().flatten().map(|it| it.1)
    }

    /// The record with this name, inside the `scopes`, which come innermost first.
    pub fn definition(&self, name: &str, scopes: &[String]) -> Option<At> {
        let (parts, spelt) = ([false, true], [name.as_bytes(), &[0]].concat());
        let strings = parts.into_iter().filter_map(|part| self.file.part(part));
        let strings = strings
            .flat_map(|it| self.find(it.debug_str.reader().slice(), &spelt).take(MOST_PLACES));
        let needles = Vec::from_iter(strings.map(|offset| (offset as u32).to_le_bytes().to_vec()));
        let table = self.file.part(false)?.debug_str_offsets.reader().slice();
        let listed =
            needles.iter().flat_map(|it| self.find(table, it)).flat_map(|it| self.owners(1, it));
        // A compiler writes a name in place only if it is short, or used once.
        let in_place = (needles.is_empty() || spelt.len() <= 4).then_some(&spelt);
        let direct = needles.iter().chain(in_place).flat_map(|needle| {
            parts.into_iter().flat_map(move |in_supplement| {
                self.find(self.info(in_supplement), needle)
                    .map(move |offset| At { in_supplement, offset })
            })
        });
        self.confirm(listed.chain(direct), |unit, outline| {
            let mut named =
                outline.scopes.iter().filter(|it| it.is_definition && it.name == name.as_bytes());
            let found =
                named.find(|it| outline.around(it.offset).map(text).eq(scopes.iter().cloned()))?;
            Some(unit.at(found.offset))
        })
    }

    /// The function whose code has an address.
    pub fn function(&self, address: u64) -> Option<(Rc<Unit<'a>>, gimli::UnitOffset)> {
        let code = self.code.get_or_init(|| self.list_code());
        let offset = crate::spans::find(code, address, |it| &it.0)?.1;
        let unit = self.file.unit(At { in_supplement: false, offset })?;
        let function =
            self.file.outline(&unit).functions.iter().find(|it| it.0.contains(&address))?.1;
        Some((unit, function))
    }

    fn list_code(&self) -> Vec<(Range<u64>, usize)> {
        let mut headers = self.file.part(false).map(|it| it.debug_aranges.headers());
        let all = std::iter::from_fn(|| headers.as_mut()?.next().ok()?).flat_map(|header| {
            let (mut entries, unit) = (header.entries(), header.debug_info_offset().0);
            let ranges = std::iter::from_fn(move || entries.next().ok()?).map(|it| it.range());
            ranges.filter(|it| it.begin != 0).map(move |it| (it.begin..it.end, unit))
        });
        let mut all = Vec::from_iter(all.take(MOST_VARIABLES));
        all.sort_unstable_by_key(|it| it.0.start);
        all.dedup_by(|next, kept| next.0.start < kept.0.end);
        all
    }
}
