//! The kernel accepts probes that can never fire. memleak must not take their silence for health.

use std::{fs, path::Path};

use memleak_tests::{Child, Trace, in_pid_namespace, memleak, run, system_library};

use crate::{
    allocators::STATIC_JEMALLOC,
    lifecycle::assert_named_leak,
    support::{assert_mentions, assert_refused, copy, program, shell, traced},
};

#[test]
fn an_allocator_whose_code_cannot_be_probed_is_refused() {
    for (flags, command, words) in [
        (&[][..], "copy libc", ["libc.so.6", "anonymous memory"]),
        (&[], "unlock libc", ["libc.so.6", "writable"]),
        (&[], "share libc", ["libc.so.6", "shared"]),
        (STATIC_JEMALLOC, "copy self", ["moved", "anonymous memory"]),
    ] {
        let mut target = program("moved.c").flags(flags).start();
        assert_eq!(target.ask(command), "ok");
        assert_refused(&target, &["probes cannot fire", words[0], words[1]]);
    }
}

#[test]
fn copied_code_that_needs_no_probe_is_unwound_and_named() {
    for flags in [&[][..], &["-no-pie"]] {
        let mut target = program("moved.c").flags(flags).start();
        assert_eq!(target.ask("copy self"), "ok");
        let process = traced(&mut target, &["leak 100"]);
        let site = process.site("leak_block");
        assert_eq!(site.functions()[..2], ["leak_block", "main"]);
        assert!(site.stack_complete && process.warnings.is_empty(), "{}", process.summary());
    }
}

#[test]
fn a_second_allocator_out_of_reach_is_a_warning() {
    let mut target = program("moved.c").flags(STATIC_JEMALLOC).start();
    assert_eq!(target.ask("unlock libc"), "ok");
    let process = traced(&mut target, &["leak 100"]);
    assert_eq!(process.live_bytes_in("leak_block"), 100);
    assert_mentions(&process.warnings.concat(), &["libc.so.6 is mapped writable"]);
}

/// Starts a program on a libc in an overlay, which is made in `folder`.
fn on_overlay(folder: &Path) -> Child {
    ["lower", "upper", "work", "root"]
        .iter()
        .for_each(|it| fs::create_dir(folder.join(it)).unwrap());
    copy(system_library("libc.so.6"), &folder.join("lower"));
    let mount =
        r#"mount -t overlay -o "lowerdir=$PWD/lower,upperdir=upper,workdir=work" none root"#;
    shell(folder, mount);
    Child::ready(program("life.c").command().env("LD_LIBRARY_PATH", folder.join("root")))
}

#[test]
fn a_libc_that_overlayfs_has_copied_up_is_probed_in_its_layer() {
    in_pid_namespace(|| {
        let folder = Path::new("/mnt");
        shell(folder, "mount -t tmpfs none /mnt");
        let mut target = on_overlay(folder);
        assert_named_leak(&traced(&mut target, &["leak 100"]));
        shell(folder, "echo >> root/libc.so.6");
        let trace = Trace::attach(target.pid(), &["--exact"]);
        target.ask("leak 100");
        assert_named_leak(trace.stop().process());
        run(&mut memleak(&["doctor", &target.pid().to_string()])).success();

        // As from inside a container, where the layers can't be seen.
        shell(folder, "mount -t tmpfs none lower");
        assert_refused(&target, &["probes cannot fire", "overlayfs"]);
    });
}
