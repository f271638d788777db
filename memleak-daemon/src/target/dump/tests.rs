//! Made-up core files, sound and damaged.

use std::{io::Write, path::Path};

use anyhow::Result;
use object::elf;
use proptest::prelude::*;

use super::Dump;
use crate::{
    arch::PAGE,
    target::{Backing, space::AddressSpace},
};

const DATA: u64 = 0x40_1000;
const STACK: u64 = 0x7000_0000;

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn note(kind: u32, contents: &[u8]) -> Vec<u8> {
    let header = [5, contents.len() as u32, kind].map(u32::to_le_bytes).concat();
    [&header, &b"CORE\0\0\0\0"[..], contents].concat()
}

/// A program whose code is left out, its data, and a stack of three pages with zeros in the second.
fn sound(stack_pages: u64) -> Vec<u8> {
    let (mut status, mut about) = (vec![0; 336], vec![0; 136]);
    (status[32], about[24], about[40]) = (8, 7, b'x');
    let files = bytes(&[2, PAGE, DATA - PAGE, DATA, 0, DATA, DATA + PAGE, 1]);
    let notes = [
        note(elf::NT_PRSTATUS, &status),
        note(elf::NT_PRPSINFO, &about),
        note(elf::NT_AUXV, &bytes(&[libc::AT_ENTRY, DATA - 8, libc::AT_RANDOM, STACK + 8])),
        note(elf::NT_FILE, &[&files, &b"/gone/x\0/gone/x\0"[..]].concat()),
    ]
    .concat();
    let kind = u64::from(elf::ET_CORE) | u64::from(elf::EM_X86_64) << 16 | 1 << 32;
    let load = u64::from(elf::PT_LOAD) | u64::from(elf::PF_R | elf::PF_W) << 32;
    let mut file = [
        bytes(&[0x0001_0102_464c_457f, 0, kind, 0, 64, 0, 56 << 48 | 64 << 32, 3]),
        bytes(&[elf::PT_NOTE.into(), 232, 0, 0, notes.len() as u64, 0, 4]),
        bytes(&[load, PAGE, DATA, 0, PAGE, PAGE, PAGE]),
        bytes(&[load, 2 * PAGE, STACK, 0, stack_pages * PAGE, 3 * PAGE, PAGE]),
        notes,
    ]
    .concat();
    file.resize(PAGE as usize, 0);
    file.extend([1, 2, 0, 3].into_iter().flat_map(|byte| [byte; PAGE as usize]));
    file
}

fn open(contents: &[u8]) -> Result<Dump> {
    let mut file = tempfile::tempfile()?;
    file.write_all(contents)?;
    Dump::new(file)
}

#[test]
fn a_sound_core_gives_its_process_and_memory() {
    let dump = open(&sound(3)).unwrap();
    assert_eq!((dump.pid(), dump.comm(), dump.threads()[0].0), (7, "x", 8));
    assert_eq!(dump.executable().as_deref(), Some("/gone/x"));
    let mappings = dump.mappings().unwrap();
    let kinds: Vec<_> = mappings.iter().map(|it| (it.backing, it.readable, it.offset)).collect();
    let expected =
        [(Backing::File, false, 0), (Backing::File, true, PAGE), (Backing::Stack, true, 0)];
    assert_eq!(kinds, expected);
    let mut seen = Vec::new();
    let mut note = |at, words: &[u64]| {
        seen.push((at, words.len(), words[0] as u8));
        Ok(())
    };
    dump.sweep(0..1 << 56, &mut note).unwrap();
    assert_eq!(seen, [(DATA, 512, 1), (STACK, 512, 2), (STACK + 2 * PAGE, 512, 3)]);
    let warnings = dump.files(Path::new("/")).unwrap().warnings;
    assert!(warnings[0].contains("are not here") && warnings[0].ends_with("/gone/x"));
}

#[test]
fn each_fault_has_its_message_and_a_remedy() {
    let changed = |at: usize, byte| [&sound(3)[..at], &[byte], &sound(3)[at + 1..]].concat();
    for (contents, expected) in [
        (Vec::new(), "it is empty"),
        (b"hello".into(), "it is not a core file"),
        (b"\x28\xb5\x2f\xfd..".into(), "it is compressed"),
        (sound(3)[..40].into(), "its headers are cut off"),
        (sound(3)[..100].into(), "its headers are cut off"),
        (sound(3)[..8192].into(), "it is cut off at 8.0 KiB of 20.0 KiB"),
        (sound(0), "it was filtered"),
        (changed(4, elf::ELFCLASS32), "it is not from a 64-bit"),
        (changed(18, elf::EM_S390 as u8), "it is not from a 64-bit"),
        (changed(16, elf::ET_DYN as u8), "it is a program or a library"),
        (changed(64, elf::PT_NULL as u8), "it is no core of a Linux process"),
        (changed(64 + 2 * 56 + 9, 0x10), "it is damaged"),
    ] {
        let message = open(&contents).err().unwrap().to_string();
        assert!(message.starts_with(expected) && message.lines().count() == 2, "{message}");
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::seeded() })]

    #[test]
    fn a_damaged_core_is_refused_or_gives_no_more_than_it_has(
        changes in prop::collection::vec(
            (
                prop_oneof![0..58usize, 0..232usize],
                prop_oneof![any::<u64>(), 0..9u64, (0..64u32).prop_map(|bit| 1 << bit), Just(u64::MAX)],
                prop_oneof![Just(4usize), Just(8)],
            ),
            1..4,
        ),
    ) {
        let mut contents = sound(3);
        for (nth, value, width) in changes {
            contents[nth * 4..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        if let Ok(dump) = open(&contents) {
            let (mappings, mut read) = (dump.mappings().unwrap(), 0);
            prop_assert!(mappings.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
            for mapping in mappings {
                prop_assert!(!mapping.range.is_empty() && mapping.range.start.is_multiple_of(PAGE));
                dump.sweep(mapping.range, &mut |_, words| {
                    read += words.len() * 8;
                    Ok(())
                }).unwrap();
            }
            prop_assert!(read <= contents.len());
            prop_assert!(dump.files(Path::new("/")).unwrap().images.is_empty());
        }
    }
}
