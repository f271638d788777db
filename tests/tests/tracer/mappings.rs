//! Exact figures for `mmap`, `munmap` and `mremap`.

use crate::support::{link_kinds, program, traced_with};

/// A function of `mappings.c`, then its usable and its reserved pages.
const TRUTH: &[(&str, u64, u64)] = &[
    ("whole", 10, 0),
    ("one_byte", 1, 0),
    ("unmapped", 0, 0),
    ("holed", 9, 0),
    ("left", 3, 0),
    ("middle", 0, 0),
    ("right", 4, 0),
    ("reservation", 0, 70),
    ("committed", 30, 0),
    ("protected_later", 20, 30),
    ("overlaid", 13, 0),
    ("overlay", 7, 0),
    ("before_failed_munmap", 13, 0),
    ("before_failed_mremap", 14, 0),
    ("before_growing", 0, 0),
    ("growing", 8, 0),
    ("before_shrinking", 0, 0),
    ("shrinking", 15, 0),
    ("before_moving", 0, 0),
    ("moving", 9, 0),
    ("moved_onto", 31, 0),
];

#[test]
fn mappings_are_ranges_of_whole_pages() {
    let page = procfs::page_size();
    for kind in link_kinds() {
        let mut target = program("mappings.c").start();
        let process = traced_with(&mut target, &["run"], &[("MEMLEAK_LINKS", kind)]);
        for &(function, usable, reserved) in TRUTH {
            let site = process.site(function);
            let seen = (site.kind.as_str(), site.live_bytes, site.reserved_bytes);
            assert_eq!(seen, ("mmap", usable * page, reserved * page), "{function}, {kind} links");
        }
        assert_eq!(process.sites.len(), TRUTH.len(), "{}", process.summary());
        assert_eq!(process.live_bytes, TRUTH.iter().map(|row| row.1 * page).sum::<u64>());
    }
}
