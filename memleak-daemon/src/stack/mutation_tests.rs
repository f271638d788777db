//! Damaged files cost frames, and never cause a panic or a hang.

use std::{collections::BTreeMap, io::Write, ops::Range, process::Command};

use object::{Object, ObjectSection};

use super::{perf_map, symbols::Symbols, wrappers::Judge};
use crate::{
    arch,
    target::{Elf, Plan},
};

const SOURCE: &str = "
    static char arena[4096], *next = arena;
    static inline void *take(unsigned long n) { return next + n < arena + 4096 ? next += n : 0; }
    void *malloc(unsigned long n) { return take(n); }
    void free(void *p) { if (p) next = p; }
    void *calloc(unsigned long n, unsigned long m) { char b[n]; b[0] = 0; next = b; return malloc(n * m) + 1; }";

fn library(compression: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.c"), SOURCE).unwrap();
    let flags = ["-O2", "-g", "-w", "-shared", "-fPIC", "-fno-builtin", "a.c", "-o", "a.so"];
    assert!(
        Command::new("cc")
            .args(flags)
            .arg(compression)
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    std::fs::read(folder.path().join("a.so")).unwrap()
}

/// How many probes, rules and names the file yields.
fn harvest(bytes: &[u8], text: Range<u64>) -> [usize; 3] {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let Ok(elf) = Elf::new(file) else { return [0; 3] };
    let (symbols, addresses) = (Symbols::new(&elf, None), text.step_by(7));
    addresses.clone().for_each(|address| _ = arch::rule_after(&elf, address));
    let mut judge = Judge::default();
    addresses.clone().for_each(|address| _ = judge.passes(&elf, address));
    let rules = addresses.clone().filter_map(|address| elf.rule_at(address)).count();
    let names = addresses.filter(|&address| !symbols.frames(&[&elf], address).is_empty()).count();
    [Plan::new(&elf, None, "a.so").probes.len(), rules, names]
}

fn damage(bytes: &[u8], within: Range<usize>, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..8) {
        bytes[random.usize(within.clone())] =
            [0, 0x7f, 0x80, 0xff, random.u8(..)][random.usize(..5)];
    }
    if random.u8(..8) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
    bytes
}

#[test]
fn damaged_elf_files_cost_only_frames() {
    ["-gz=none", "-gz=zlib"].into_iter().for_each(check_damage);
}

#[test]
fn a_section_that_claims_to_unpack_to_terabytes_costs_only_lines() {
    let mut bytes = library("-gz=zlib");
    let parsed = object::File::parse(&*bytes).unwrap();
    let text = parsed.section_by_name(".text").unwrap();
    let text = text.address()..text.address() + text.size();
    let (header, _) = parsed.section_by_name(".debug_info").unwrap().file_range().unwrap();
    bytes[header as usize + 8..][..8].copy_from_slice(&(1u64 << 46).to_le_bytes());
    assert!(harvest(&bytes, text)[2] > 0);
}

fn check_damage(compression: &str) {
    let whole = library(compression);
    let parsed = object::File::parse(&*whole).unwrap();
    let text = parsed.section_by_name(".text").unwrap();
    let text = text.address()..text.address() + text.size();
    let intact = harvest(&whole, text.clone());
    assert!(intact[0] == 3 && intact[1] > 0 && intact[2] > 0, "{intact:?}");

    let sections =
        parsed.sections().filter_map(|section| section.file_range()).filter(|&(_, size)| size > 0);
    let mut parts: Vec<_> =
        sections.map(|(start, size)| start as usize..(start + size) as usize).collect();
    parts.extend([0..64, 64..600, whole.len() - 2000..whole.len()]);
    let mut random = fastrand::Rng::with_seed(3);
    let damaged =
        parts.iter().cycle().take(2000).map(|part| damage(&whole, part.clone(), &mut random));
    let poorer = damaged.filter(|bytes| harvest(bytes, text.clone()) != intact).count();
    assert!((200..1800).contains(&poorer), "{poorer}");
}

#[test]
fn damaged_perf_maps_cost_only_names() {
    let whole: String = (0..50).map(|n| format!("{:x} 10 method {n}\n", n * 16)).collect();
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..2000 {
        let damaged = damage(whole.as_bytes(), 0..whole.len(), &mut random);
        let mut wanted: BTreeMap<_, _> = (0..50).map(|n| (n * 16 + 1, None)).collect();
        perf_map::name(&*damaged, &mut wanted);
        assert!(wanted.values().flatten().count() + 16 >= damaged.len() / 17);
    }
}
