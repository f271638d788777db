//! Sorts a process's mappings into categories.

use std::{fs, io, path::Path};

use crate::{
    model::memory::{Category, Usage},
    target::{ARENA, Backing, Mapping, read_smaps},
};

/// Below this, what follows a guard is more likely a stack for signals.
const SMALLEST_STACK: u64 = 32 << 10;
/// Above this, a mapping that a thread runs on is more likely a heap that holds its stack.
const LARGEST_STACK: u64 = 64 << 20;
const MOST_THREADS_ASKED: usize = 4096;

/// Reads the memory, by category, of the process whose procfs folder is `task`.
///
/// The kernel walks the page tables for this, holding a lock that the process needs to map memory.
/// On a large process, call it rarely.
pub fn read_categories(task: &Path) -> io::Result<Vec<Usage>> {
    let mappings = read_smaps(task)?;
    let usage = categorize(&mappings, &[]);
    let threads = super::read_resident(task)?.map_or(0, |resident| resident.threads);
    if Usage::of(Category::ThreadStacks, &usage).count >= threads {
        return Ok(usage);
    }
    Ok(categorize(&mappings, &stack_pointers(task)))
}

/// Those of the sleeping threads, ascending. They show the stacks that have no guard.
fn stack_pointers(task: &Path) -> Vec<u64> {
    let threads = fs::read_dir(task.join("task")).into_iter().flatten().flatten();
    let pointer = |thread: fs::DirEntry| {
        let call = fs::read_to_string(thread.path().join("syscall")).ok()?;
        u64::from_str_radix(call.split_whitespace().nth_back(1)?.strip_prefix("0x")?, 16).ok()
    };
    let mut pointers: Vec<_> = threads.take(MOST_THREADS_ASKED).filter_map(pointer).collect();
    pointers.sort_unstable();
    pointers
}

fn categorize(mappings: &[Mapping], stack_pointers: &[u64]) -> Vec<Usage> {
    let mut totals = Category::ALL.map(|category| Usage { category, ..Usage::default() });
    let mut rest = mappings;
    while let [first, after @ ..] = rest {
        let next = after.first().filter(|next| next.range.start == first.range.end);
        let below = |address| stack_pointers.partition_point(|&pointer| pointer < address) as u64;
        let threads = below(first.range.end).saturating_sub(below(first.range.start));
        let (category, taken) = classify(first, next, threads);
        let total = &mut totals[category as usize];
        for mapping in &rest[..taken] {
            total.reserved_bytes += mapping.size();
            total.resident_bytes += mapping.resident;
            total.swap_bytes += mapping.swap;
            if mapping.accessible() {
                total.committed_bytes += mapping.size();
                // Stacks without guards between them merge into one mapping.
                total.count += if category == Category::ThreadStacks { threads.max(1) } else { 1 };
            }
        }
        rest = &rest[taken..];
    }
    totals.into()
}

/// The category of `first`, and whether it covers one mapping or the adjoining `next` too.
fn classify(first: &Mapping, next: Option<&Mapping>, threads: u64) -> (Category, usize) {
    let next = next.filter(|next| matches!(next.backing, Backing::Anonymous | Backing::Stack));
    let aligned = |address: u64| address.is_multiple_of(ARENA);
    let arena = first.accessible() && aligned(first.range.start);
    let arena_tail =
        |tail: &Mapping| !tail.accessible() && aligned(tail.range.end) && tail.size() < ARENA;
    let stack = |stack: &Mapping| stack.accessible() && stack.size() >= SMALLEST_STACK;
    // Newer C libraries put a stack's guard pages inside its mapping.
    let guarded_within = first.has_flag("gu");
    match first.backing {
        Backing::Heap => (Category::Heap, 1),
        Backing::Stack => (Category::ThreadStacks, 1),
        Backing::SharedMemory => (Category::Shared, 1),
        Backing::Kernel => (Category::Code, 1),
        _ if first.executable => (Category::Code, 1),
        Backing::File => (Category::Files, 1),
        _ if arena && next.is_some_and(arena_tail) => (Category::Heap, 2),
        _ if arena && aligned(first.range.end) => (Category::Heap, 1),
        _ if first.is_guard() && next.is_some_and(stack) => (Category::ThreadStacks, 2),
        _ if guarded_within || first.size() <= threads * LARGEST_STACK => {
            (Category::ThreadStacks, 1)
        }
        _ => (Category::OtherAnonymous, 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::parse_maps;

    const SMAPS: &[u8] = b"\
00400000-00402000 r-xp 00000000 08:01 7    /opt/\xff app (deleted)\nRss:   8 kB
00402000-00403000 rw-p 00002000 08:01 7    /opt/\xff app (deleted)\nRss:   4 kB
01000000-01100000 rw-p 00000000 00:00 0    [heap]\nRss:   100 kB\nSwap:  12 kB\nSwapPss: 1 kB
7f0000000000-7f0000021000 rw-p 00000000 00:00 0 \nRss:   20 kB
7f0000021000-7f0004000000 ---p 00000000 00:00 0 \nRss:   0 kB
7f0004000000-7f0004001000 ---p 00000000 00:00 0 \nRss:   0 kB
7f0004001000-7f0004801000 rw-p 00000000 00:00 0 \nRss:   16 kB\nVmFlags: rd wr nh
7f0005000000-7f0005200000 rw-p 00000000 00:00 0 \nRss:   2048 kB
7f0006000000-7f0006001000 rw-s 00000000 00:01 9    /memfd:ring (deleted)\nRss:   4 kB
7ffc00000000-7ffc00021000 rw-p 00000000 00:00 0    [stack]\nRss:   32 kB
";

    #[test]
    fn each_mapping_lands_in_its_category() {
        let usage = categorize(&parse_maps(SMAPS).unwrap(), &[]);
        let kib = |u: &Usage| {
            (u.count, u.reserved_bytes >> 10, u.committed_bytes >> 10, u.resident_bytes >> 10)
        };
        let expected = [
            (2, 1024 + 65_536, 1024 + 132, 120),
            (2, 4 + 8192 + 132, 8192 + 132, 48),
            (1, 2048, 2048, 2048),
            (1, 4, 4, 4),
            (1, 8, 8, 8),
            (1, 4, 4, 4),
        ];
        assert_eq!(usage.iter().map(kib).collect::<Vec<_>>(), expected);
        assert_eq!(usage[0].swap_bytes, 12 << 10);
    }

    #[test]
    fn stack_pointers_show_stacks_without_guards() {
        let usage = categorize(&parse_maps(SMAPS).unwrap(), &[0x7f00_050f_0000, 0x7f00_051f_0000]);
        assert_eq!(Usage::of(Category::ThreadStacks, &usage).count, 4);
        assert_eq!(Usage::of(Category::OtherAnonymous, &usage).count, 0);
    }
}
