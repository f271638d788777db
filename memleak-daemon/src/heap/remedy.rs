//! What to do about free memory that an allocator keeps resident.

use crate::target::Family;

/// A call can wait for ever on a lock that the stopped thread holds, so the cost is stated.
macro_rules! by_debugger {
    ($call:literal, $later:literal) => {
        concat!(
            "To return it now, run `gdb -p PID -batch -ex 'call ",
            $call,
            "'`, which stops the process meanwhile, and can hang it if it was inside the \
             allocator. From the next start, ",
            $later,
            "."
        )
    };
}

const GLIBC: &str = by_debugger!(
    "(int)malloc_trim(0)",
    "preload jemalloc, with \
     `LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=background_thread:true,dirty_decay_ms:1000`"
);
const JEMALLOC: &str = by_debugger!(
    r#"(int)mallctl("arena.4096.purge",0,0,0,0)"#,
    "set `MALLOC_CONF=background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0` \
     (a Rust program's names have the prefixes _rjem_ and _RJEM_)"
);
/// `mi_collect` frees only what its own thread has, and in 2.0 little of that.
const MIMALLOC: &str = "It is returned only as the threads that own it go on allocating. From the \
    next start, set `MIMALLOC_PURGE_DELAY=0 MIMALLOC_DECOMMIT_DELAY=0`.";
const TCMALLOC: &str = by_debugger!(
    "(void)MallocExtension_ReleaseFreeMemory()",
    "set `TCMALLOC_AGGRESSIVE_DECOMMIT=true`"
);
const PINNED: &str = "Trimming will not help, as blocks in use are scattered over those pages. \
    The allocator will reuse the gaps, and a restart returns them. To mend it, allocate the \
    long-lived blocks together, apart from the short-lived ones.";

/// Whole sentences. `releasable` is whether most of that memory is whole free pages, as against
/// gaps between blocks in use. The tests try each command and setting that is quoted.
pub fn remedy(family: Family, releasable: bool) -> Option<&'static str> {
    let release = match family {
        Family::Glibc => GLIBC,
        Family::Jemalloc => JEMALLOC,
        Family::Mimalloc => MIMALLOC,
        Family::Tcmalloc => TCMALLOC,
        // They return a group, or an arena, as soon as all of it is free.
        Family::Musl | Family::Pymalloc => PINNED,
        Family::Custom | Family::Hotspot | Family::V8 | Family::Go => return None,
    };
    Some(if releasable { release } else { PINNED })
}
