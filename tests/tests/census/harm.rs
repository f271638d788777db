//! A census costs its target no memory.

use memleak_tests::Allocator;

use crate::{census, series::shapes};

under_each_allocator!(no_page_is_faulted_in_or_unshared);

fn no_page_is_faulted_in_or_unshared(allocator: Allocator) {
    let mut target = shapes(allocator, "pin 4000");
    target.ask("fork");
    // It has done with its own share of copying.
    target.ask("rest");
    let process = procfs::process::Process::new(target.pid() as i32).unwrap();
    let memory = || {
        let (mut anonymous, mut unshared) = (0, 0);
        for sizes in process.smaps().unwrap().into_iter().map(|mapping| mapping.extension.map) {
            anonymous += sizes["Anonymous"];
            // A file's page turns private too, whenever the last other process to map it exits.
            if sizes["Anonymous"] > 0 {
                unshared += sizes["Private_Dirty"];
            }
        }
        (anonymous, unshared)
    };
    let before = memory();
    census(target.pid(), &["--duration=1s", "--scan", "--contents"]);
    assert_eq!(memory(), before);
}
