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
        let all = process.smaps_rollup().unwrap().memory_map_rollup.0.remove(0).extension.map;
        ["Anonymous", "Private_Dirty"].map(|name| all[name])
    };
    let before = memory();
    census(target.pid(), &["--duration=1s", "--scan", "--contents"]);
    assert_eq!(memory(), before);
}
