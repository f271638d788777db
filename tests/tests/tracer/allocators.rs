//! Every allocator, linked in every way, is found with no flag and gives the same figures.

use std::{fs, path::Path, process::Command};

use memleak_tests::{Child, Program, run};

use crate::{
    stacks::assert_rust_stacks,
    support::{program, traced, traced_with},
    truth::{HEAP_C, NATIVE_C, OBJECTS_CPP, Truth, assert_matches},
};

pub const STATIC_JEMALLOC: &[&str] = &["-l:libjemalloc_pic.a", "-lm"];
pub const STATIC_TCMALLOC: &[&str] = &["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"];

/// Checks the figures with the probes where memleak chooses, and again at the symbols.
pub fn check(allocator: &str, mut command: Command, truth: &Truth) {
    for env in [&[][..], &[("MEMLEAK_PLACEMENT", "symbol")]] {
        let mut target = Child::ready(&mut command);
        let process = traced_with(&mut target, &["run"], env);
        assert!(
            process.allocators.iter().any(|name| name == allocator),
            "{:?}",
            process.allocators
        );
        assert_matches(&process, truth);
        target.finish().success();
    }
}

pub fn linked(file: &str, flags: &[&str]) -> Command {
    program(file).flags(flags).command()
}

pub fn preloaded(file: &str, library: &str) -> Command {
    let mut command = program(file).command();
    command.env("LD_PRELOAD", library);
    command
}

/// A module of tests for one way to get an allocator into a program.
macro_rules! allocator {
    ($module:ident, $name:literal, $how:ident($with:expr)) => {
        mod $module {
            use super::*;

            #[test]
            fn c() {
                check($name, $how("heap.c", $with), HEAP_C);
            }

            #[test]
            fn cpp() {
                check($name, $how("objects.cpp", $with), OBJECTS_CPP);
            }
        }
    };
}

allocator!(glibc_shared, "glibc", linked(&[]));
allocator!(glibc_static, "glibc", linked(&["-static"]));
allocator!(jemalloc_preloaded, "jemalloc", preloaded("libjemalloc.so.2"));
allocator!(jemalloc_static, "jemalloc", linked(STATIC_JEMALLOC));
allocator!(tcmalloc_preloaded, "tcmalloc", preloaded("libtcmalloc.so.4"));
allocator!(tcmalloc_static, "tcmalloc", linked(STATIC_TCMALLOC));
allocator!(mimalloc_preloaded, "mimalloc", preloaded("libmimalloc.so.2"));

#[test]
fn musl_shared() {
    check("musl", program("heap.c").musl().command(), HEAP_C);
}

#[test]
fn musl_static() {
    check("musl", program("heap.c").musl().flags(&["-static"]).command(), HEAP_C);
}

#[test]
fn jemalloc_shared_by_its_own_interface() {
    check("jemalloc", linked("native.c", &["-DJEMALLOC=", "-ljemalloc"]), NATIVE_C);
}

#[test]
fn tcmalloc_shared_by_its_own_interface() {
    check("tcmalloc", linked("native.c", &["-DTCMALLOC", "-ltcmalloc_minimal"]), NATIVE_C);
}

#[test]
fn mimalloc_shared_by_its_own_interface() {
    check("mimalloc", linked("native.c", &["-lmimalloc"]), NATIVE_C);
}

/// Debian's static jemalloc, renamed as `--with-jemalloc-prefix` would have built it.
fn prefixed_jemalloc(prefix: &str, user: &str) -> String {
    const NAMES: &str = "malloc calloc realloc free posix_memalign aligned_alloc memalign valloc \
        malloc_usable_size mallocx rallocx xallocx sallocx dallocx sdallocx nallocx mallctl \
        mallctlnametomib mallctlbymib malloc_stats_print";
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    fs::create_dir_all(folder).unwrap();
    let archive = folder.join(format!("{prefix}{user}.a"));
    let found = memleak_tests::system_library("libjemalloc_pic.a");
    let renames = NAMES.split(' ').map(|name| format!("--redefine-sym={name}={prefix}{name}"));
    run(Command::new("objcopy").args(renames).arg(found).arg(&archive)).success();
    archive.display().to_string()
}

#[test]
fn jemalloc_with_a_prefix() {
    for prefix in ["je_", "_rjem_"] {
        let flags = [&format!("-DJEMALLOC={prefix}"), &prefixed_jemalloc(prefix, "c"), "-lm"];
        check("jemalloc", linked("native.c", &flags), NATIVE_C);
    }
}

#[test]
fn jemalloc_as_the_allocator_of_rust() {
    let archive = format!("-Clink-arg={}", prefixed_jemalloc("_rjem_", "rust"));
    let flags = ["--cfg=jemalloc", &archive, "-Clink-arg=-lm", "-Clink-arg=-lc"];
    assert_rust_stacks(&traced(&mut program("stacks.rs").flags(&flags).start(), &["run"]));
}

#[test]
fn an_allocator_whose_functions_open_with_endbr64() {
    let library = Program::new("tracer/bump.c").shared().flags(&["-fcf-protection=full"]).build();
    let code = run(Command::new("objdump").arg("--disassemble=free").arg(&library)).success();
    assert!(code.stdout.contains("endbr64"), "{}", code.stdout);
    check("custom", preloaded("heap.c", library.to_str().unwrap()), HEAP_C);
}

#[test]
fn mimalloc_static_as_the_allocator_of_rust() {
    let mut target = Child::ready(&mut Command::new(env!("CARGO_BIN_EXE_on-mimalloc")));
    let process = traced(&mut target, &["run"]);
    assert_eq!(process.allocators[0], "mimalloc");
    assert_matches(&process, &[("on_mimalloc::blocks", 5300, 3, 8)]);
}
