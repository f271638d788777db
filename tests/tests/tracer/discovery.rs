//! Allocators that are not known by name, or whose symbols are elsewhere or optimized away.

use std::{path::Path, process::Command};

use memleak_tests::{Program, run};

use crate::{
    allocators::{STATIC_JEMALLOC, STATIC_TCMALLOC, check, preloaded},
    harm::check_exceptions,
    support::{assert_mentions, assert_refused, program, split, traced},
    truth::{HEAP_C, NATIVE_C, OBJECTS_CPP},
};

/// A linked allocator that keeps only the names of the standard functions, as `strip` leaves it.
fn nameless(flags: &[&str], folder: &Path) -> Command {
    let (built, stripped) = (program("objects.cpp").flags(flags).build(), folder.join("objects"));
    let own = ["tc_*", "*cmalloc*", "*TCMalloc*", "je_*", "*allocx*", "mallctl*"];
    let mut objcopy = Command::new("objcopy");
    objcopy.arg("--wildcard").args(own.map(|names| format!("--strip-symbol={names}")));
    run(objcopy.arg(built).arg(&stripped)).success();
    Command::new(stripped)
}

#[test]
fn operator_new_in_an_allocator_without_its_own_names() {
    for flags in [STATIC_TCMALLOC, STATIC_JEMALLOC] {
        let folder = tempfile::tempdir().unwrap();
        check("custom", nameless(flags, folder.path()), OBJECTS_CPP);
        check_exceptions(nameless(flags, folder.path()));
    }
}

#[test]
fn operator_new_in_tbbmalloc() {
    check("custom", preloaded("objects.cpp", "libtbbmalloc_proxy.so.2"), OBJECTS_CPP);
    check_exceptions(preloaded("objects.cpp", "libtbbmalloc_proxy.so.2"));
}

#[test]
fn operator_new_in_scudo() {
    let find =
        "ls /usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.scudo_standalone-$(uname -m).so";
    let found = run(Command::new("sh").args(["-c", find])).success().stdout;
    let scudo = found.lines().next().unwrap();
    check("custom", preloaded("objects.cpp", scudo), OBJECTS_CPP);
}

#[test]
fn a_stripped_static_program_is_probed_by_its_debug_file() {
    let folder = tempfile::tempdir().unwrap();
    let stripped = split(&program("heap.c").flags(&["-static"]), folder.path());
    check("glibc", Command::new(stripped), HEAP_C);
}

/// The program, with mimalloc 3 compiled into it.
fn with_mimalloc(file: &str, flags: &[&str]) -> Program {
    let include = env!("MIMALLOC_INCLUDE");
    let source = format!("{include}/../src/static.c");
    program(file).flags(&["-I", include, &source, "-DNDEBUG", "-g1", "-w"]).flags(flags)
}

const OVERRIDE: [&str; 3] = ["-flto", "-DMI_MALLOC_OVERRIDE", "-fno-builtin-malloc"];

#[test]
fn mimalloc_3_by_its_newer_calls() {
    let built = with_mimalloc("native.c", &["-DMIMALLOC_3"]).flags(&OVERRIDE[1..]);
    check("mimalloc", built.command(), NATIVE_C);
}

#[test]
fn mimalloc_whose_own_names_link_time_optimization_has_dropped() {
    let flags = ["-fvisibility=hidden", "-fno-inline", "-fno-ipa-cp", "-fno-ipa-sra"];
    // Its own `strdup` calls no function that is probed.
    let truth: Vec<_> = HEAP_C.iter().copied().filter(|row| row.0 != "by_strdup").collect();
    check("mimalloc", with_mimalloc("heap.c", &OVERRIDE).flags(&flags).command(), &truth);
}

#[test]
fn mimalloc_that_is_inlined_in_its_callers_is_owned_up_to() {
    assert_refused(&with_mimalloc("heap.c", &OVERRIDE).start(), &["mimalloc is inlined in heap"]);

    let process = traced(&mut with_mimalloc("native.c", &["-flto"]).start(), &["run"]);
    assert_mentions(&process.warnings.concat(), &["mimalloc is inlined in native"]);
    assert!(process.sites.iter().all(|site| site.kind == "mmap"), "{}", process.summary());
}
