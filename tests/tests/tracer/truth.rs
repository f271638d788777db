//! What the target programs leave allocated, site by site, worked out from their sources.

use memleak_tests::Process;

const MIB: u64 = 1 << 20;

/// A function, then its live bytes, live blocks and allocated blocks.
pub type Truth = [(&'static str, u64, u64, u64)];

pub const HEAP_C: &Truth = &[
    ("by_malloc", 700, 7, 10),
    ("by_calloc", 210, 1, 1),
    ("by_aligned_alloc", 512, 1, 1),
    ("by_memalign", 700, 1, 1),
    ("by_valloc", 900, 1, 1),
    ("by_strdup", 12, 1, 1),
    ("of_no_bytes", 0, 1, 1),
    ("by_posix_memalign", 300, 1, 1),
    ("aligned_and_freed", 0, 0, 1),
    ("failing", 0, 0, 0),
    ("before_failed_realloc", 111, 1, 1),
    ("failing_realloc", 0, 0, 0),
    ("before_overflow", 112, 1, 1),
    ("failing_reallocarray", 0, 0, 0),
    ("realloc_of_null", 222, 1, 1),
    ("before_realloc_to_zero", 0, 0, 1),
    ("before_growing", 0, 0, 1),
    ("growing", 5000, 1, 1),
    ("before_shrinking", 0, 0, 1),
    ("shrinking", 40, 1, 1),
    ("before_reallocarray", 0, 0, 1),
    ("by_reallocarray", 450, 1, 1),
    ("resizing_an_older_block", 6000, 1, 1),
    ("large", 64 * MIB, 1, 1),
    ("large_and_freed", 0, 0, 1),
    ("before_growing_large", 0, 0, 1),
    ("growing_large", 80 * MIB, 1, 1),
    ("freed_by_another_thread", 0, 0, 1),
    ("filling_arenas", 0, 0, 500),
];

pub const OBJECTS_CPP: &Truth = &[
    ("by_new", 120, 1, 1),
    ("by_new_array", 1300, 1, 1),
    ("by_nothrow_new", 1400, 1, 1),
    ("by_aligned_new", 512, 1, 1),
    ("by_large_new", 40 * MIB, 1, 1),
    ("sized_delete", 0, 0, 1),
    ("unsized_delete", 0, 0, 1),
    ("array_delete", 0, 0, 1),
    ("aligned_delete", 0, 0, 1),
    ("growing_vector", 1024, 1, 8),
];

pub const NATIVE_C: &Truth = &[
    ("plain", 100, 1, 1),
    ("zeroed", 200, 1, 1),
    ("aligned", 300, 1, 1),
    ("before_resizing", 0, 0, 1),
    ("resizing", 5000, 1, 1),
    ("freed", 0, 0, 1),
    ("freed_with_size", 0, 0, 1),
    ("large", 64 * MIB, 1, 1),
];

/// After `run 5000`.
pub const THREADS_C: &Truth =
    &[("passed_on", 0, 0, 40_000), ("resized", 0, 0, 40_000), ("leaked", 19_200, 400, 400)];

/// Asserts each site's figures, and that nothing else is live.
#[track_caller]
pub fn assert_matches(process: &Process, truth: &Truth) {
    let mut wrong = Vec::new();
    for &(function, bytes, live, allocated) in truth {
        let seen = process.sites_in(function).iter().fold((0, 0, 0), |sum, site| {
            (sum.0 + site.live_bytes, sum.1 + site.live_objects, sum.2 + site.allocated_objects)
        });
        if seen != (bytes, live, allocated) {
            wrong.push(format!("{function}: {seen:?}, not {:?}", (bytes, live, allocated)));
        }
    }
    let summary = process.summary();
    assert!(wrong.is_empty(), "{}\n{summary}", wrong.join("\n"));
    assert_eq!(process.live_bytes, truth.iter().map(|row| row.1).sum::<u64>(), "{summary}");
    assert_eq!((process.mode.as_str(), process.lost_events), ("exact", 0), "{summary}");
    assert!(process.sites.iter().all(|site| site.kind == "heap"), "an arena shows:\n{summary}");
}
