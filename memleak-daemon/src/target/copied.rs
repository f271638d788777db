//! Finds code that a process has copied from its file to other memory, as huge-page loaders do.

use std::sync::Arc;

use super::{Backing, Mapping, Module, Process};
use crate::arch::HUGE_PAGE;

/// The most neighbours of such memory that are opened.
const MAX_TRIES: usize = 64;
/// How many bytes are compared with the file, at each of a few places.
const SAMPLE: usize = 64;

/// Each copy as the mapping of the file that it stands for, in address order, with its module.
/// The process keeps the rest of that file mapped on either side.
pub fn copied_code(process: &Process, maps: &[Mapping]) -> Vec<(Mapping, Arc<Module>)> {
    let pairs = maps
        .iter()
        .enumerate()
        .filter(|(_, it)| it.executable && it.backing != Backing::Kernel)
        .flat_map(|(at, copy)| {
            let sides = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|at| maps.get(at));
            let is_ordinary = copy.is_file() && sides.clone().any(|side| side.inode == copy.inode);
            let is_near = move |side: &&Mapping| {
                let gap = side
                    .range
                    .start
                    .max(copy.range.start)
                    .saturating_sub(side.range.end.min(copy.range.end));
                !is_ordinary && side.is_file() && !side.shared && gap <= HUGE_PAGE as u64
            };
            sides.filter(is_near).map(move |side| (copy, side))
        });
    let mut found: Vec<_> =
        pairs.take(MAX_TRIES).filter_map(|(copy, side)| identify(process, copy, side)).collect();
    found.dedup_by_key(|(mapping, _)| mapping.range.start);
    found
}

fn identify(process: &Process, copy: &Mapping, side: &Mapping) -> Option<(Mapping, Arc<Module>)> {
    let module = Module::open(&process.task(), side).ok()?;
    let elf = &module.elf;
    let matches = |bias: u64, (address, code): (u64, &[u8])| {
        let loaded = address.wrapping_add(bias);
        let range = loaded.max(copy.range.start)
            ..loaded.checked_add(code.len() as u64)?.min(copy.range.end);
        let skipped = range.start - loaded;
        let stored = code.get(skipped as usize..range.end.checked_sub(loaded)? as usize)?;
        // A breakpoint or a patch may spoil any one sample.
        let same = [0, 1, 2, 3].map(|quarter| stored.len() / 4 * quarter).into_iter().any(|at| {
            let mut running = [0; SAMPLE];
            process.read(range.start + at as u64, &mut running).is_ok()
                && running != [0; SAMPLE]
                && stored[at..].starts_with(&running)
        });
        let offset = elf.code_offset(address)? + skipped;
        same.then(|| Mapping { range, offset, executable: true, writable: false, ..side.clone() })
    };
    let mapping = elf
        .biases(side.range.start, side.offset)
        .find_map(|bias| elf.code().find_map(|code| matches(bias, code)))?;
    Some((mapping, module))
}
