//! Knows allocators by the functions that they define.

use memleak_common::Op;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Family {
    Jemalloc,
    Tcmalloc,
    Mimalloc,
    /// Something else that defines `malloc` and `free`.
    Custom,
    Musl,
    Glibc,
    /// CPython's, for small blocks. It has no probes.
    Pymalloc,
    /// The collected heaps of runtimes.
    Hotspot,
    V8,
    Go,
}

impl Family {
    /// Of those that hand out blocks.
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            Self::Jemalloc,
            Self::Tcmalloc,
            Self::Mimalloc,
            Self::Custom,
            Self::Musl,
            Self::Glibc,
            Self::Pymalloc,
        ];
        all.into_iter().find(|family| family.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Jemalloc => "jemalloc",
            Self::Tcmalloc => "tcmalloc",
            Self::Mimalloc => "mimalloc",
            Self::Custom => "custom",
            Self::Musl => "musl",
            Self::Glibc => "glibc",
            Self::Pymalloc => "pymalloc",
            Self::Hotspot => "hotspot",
            Self::V8 => "v8",
            Self::Go => "go",
        }
    }

    pub fn is_collected(self) -> bool {
        self > Self::Pymalloc
    }

    /// About what a block takes from the allocator: its size class, and any header.
    pub fn footprint(self, size: u64) -> u64 {
        let class = |size: u64, per_doubling: u64| {
            let step = ((1 << size.max(1).ilog2()) / per_doubling).max(16);
            size.checked_next_multiple_of(step).unwrap_or(size)
        };
        match self {
            Self::Custom | Self::Hotspot | Self::V8 | Self::Go => size,
            Self::Glibc => class(size.saturating_add(8), u64::MAX).max(32),
            Self::Musl => class(size.saturating_add(4), 4),
            Self::Pymalloc => class(size, u64::MAX),
            _ if size <= 8 => 8,
            Self::Jemalloc | Self::Mimalloc => class(size, 4),
            Self::Tcmalloc => class(size, 8),
        }
    }

    /// The family that a function's name gives away.
    pub(super) fn marked_by(name: &str) -> Option<Self> {
        Some(match name {
            "tc_malloc" | "TCMallocInternalMalloc" => Self::Tcmalloc,
            "mi_malloc" | "mi_malloc_aligned" => Self::Mimalloc,
            _ if name.starts_with("_mi_malloc_generic") => Self::Mimalloc,
            "gnu_get_libc_version" | "_int_malloc" => Self::Glibc,
            "_dlstart" | "__dls3" | "__libc_malloc_impl" | "__init_libc" => Self::Musl,
            "je_malloc" | "_rjem_malloc" => Self::Jemalloc,
            _ if matches!(unprefixed(name).1, "mallocx" | "mallctl") => Self::Jemalloc,
            _ => return None,
        })
    }

    /// Whether it may implement C++'s `new` and `delete` without going through `malloc`.
    pub(super) fn may_replace_new(self) -> bool {
        self <= Self::Custom
    }

    /// Whether [`Self::owns`] knows its inner functions.
    pub(super) fn has_internals(self) -> bool {
        self <= Self::Mimalloc
    }

    /// Whether a function is this allocator's own, by its mangled name. Their background threads
    /// and start-up code map memory outside any allocation.
    pub(super) fn owns(self, name: &str) -> bool {
        let prefixes: &[&str] = match self {
            Self::Jemalloc => &["je_", "_rjem_je_", "pages_map", "os_pages_map", "pages_commit"],
            Self::Tcmalloc => &["_ZN8tcmalloc", "_ZN16MmapSysAllocator", "_Z20TCMalloc_"],
            Self::Mimalloc => &["_mi_os_", "_mi_prim_", "mi_os_", "mi_unix_mmap", "unix_mmap"],
            _ => &[],
        };
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// What a function does, and the positions of the arguments that its [`Op`] lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    pub op: Op,
    pub arguments: &'static [u8],
    /// A return probe would turn its exception into an abort.
    pub throws: bool,
    /// The name means this only in a module of that family.
    pub family: Option<Family>,
}

fn unprefixed(name: &str) -> (Option<Family>, &str) {
    const PREFIXES: [(&str, Family); 5] = [
        ("je_", Family::Jemalloc),
        ("_rjem_", Family::Jemalloc),
        ("tc_", Family::Tcmalloc),
        ("mi_", Family::Mimalloc),
        ("__libc_", Family::Glibc),
    ];
    let strip = |(prefix, family)| Some((Some(family), name.strip_prefix(prefix)?));
    PREFIXES.into_iter().find_map(strip).unwrap_or((None, name))
}

/// What a function does, if it is an inner part of one of mimalloc's calls. Link-time optimization
/// may inline the entries, which leaves no call to probe, but it leaves some of these.
pub fn inner_part(name: &str) -> Option<Op> {
    let rest = name.trim_start_matches('_').strip_prefix("mi_")?;
    let is_inner = name.starts_with('_') || rest.contains('.') || rest.contains("_generic");
    // Resizing frees a block too.
    if rest.starts_with("free") || rest.contains("realloc") {
        is_inner.then_some(Op::Free)
    } else {
        (is_inner && rest.contains("malloc")).then_some(Op::Alloc)
    }
}

/// Whether a function that calls an [`inner_part`] is mimalloc's own, and not its user's.
pub fn is_mimallocs(name: &str) -> bool {
    let name = name.trim_start_matches('_').split('.').next().unwrap_or(name);
    let others = [
        "aligned_malloc",
        "strdup",
        "strndup",
        "wcsdup",
        "realpath",
        "reallocf",
        "reallocarr",
        "vfree",
    ];
    ["mi_", "libc_", "Zn", "Zd"].iter().any(|start| name.starts_with(start))
        || others.contains(&name)
        || signature(name).is_some()
}

/// Without the number that link-time optimization gives a function that it has made local. The
/// other suffixes, such as `.constprop.0`, mark copies that take other arguments.
pub fn source_name(name: &str) -> &str {
    let split = name.rsplit_once(".lto_priv.").or_else(|| name.rsplit_once(".llvm."));
    split
        .filter(|(_, number)| number.bytes().all(|c| c.is_ascii_digit()))
        .map_or(name, |(name, _)| name)
}

pub fn is_cpp_operator(name: &str) -> bool {
    // Placement forms, such as `_ZnwmPv`, allocate and free nothing.
    let options = |rest: &str| {
        let rest = rest.strip_prefix("St11align_val_t").unwrap_or(rest);
        matches!(rest, "" | "RKSt9nothrow_t")
    };
    let starts = ["_Znwm", "_Znam", "_ZdlPvm", "_ZdaPvm", "_ZdlPv", "_ZdaPv"];
    starts.iter().any(|start| name.strip_prefix(start).is_some_and(options))
}

pub fn signature(name: &str) -> Option<Signature> {
    let (family, base) = unprefixed(name);
    let plain = |op, arguments| Some(Signature { op, arguments, throws: false, family });
    let throwing = |op, arguments| Some(Signature { op, arguments, throws: true, family });
    if is_cpp_operator(name) {
        return if name.starts_with("_Zn") {
            throwing(Op::Alloc, &[0])
        } else {
            plain(Op::Free, &[0])
        };
    }
    match (family, base) {
        (_, "malloc" | "valloc" | "pvalloc" | "mallocx") => plain(Op::Alloc, &[0]),
        (_, "calloc") => plain(Op::Alloc, &[0, 1]),
        (_, "memalign" | "aligned_alloc") => plain(Op::Alloc, &[1]),
        (_, "posix_memalign") => plain(Op::AllocInto, &[0, 2]),
        (_, "realloc" | "rallocx") => plain(Op::Realloc, &[0, 1]),
        (_, "reallocarray") => plain(Op::Realloc, &[0, 1, 2]),
        (_, "free" | "cfree" | "free_sized" | "free_aligned_sized" | "dallocx" | "sdallocx") => {
            plain(Op::Free, &[0])
        }
        (None, "mmap" | "mmap64" | "__mmap") => plain(Op::Map, &[1, 2]),
        (None, "munmap" | "__munmap") => plain(Op::Unmap, &[0, 1]),
        (None, "mremap" | "__mremap") => plain(Op::Remap, &[0, 1, 2, 3]),
        (None, "mprotect" | "__mprotect") => plain(Op::Protect, &[0, 1, 2]),
        (None, "dlopen" | "dlmopen" | "dlclose") => plain(Op::CodeChange, &[]),
        (Some(Family::Jemalloc), "sdallocx_noflags") => plain(Op::Free, &[0]),
        (Some(Family::Tcmalloc), "malloc_skip_new_handler") => plain(Op::Alloc, &[0]),
        // The compiler's split-off parts, such as `tc_new.cold`, are not entries.
        _ if base.contains('.') => None,
        (Some(Family::Tcmalloc), _) if base.starts_with("new") => throwing(Op::Alloc, &[0]),
        (Some(Family::Tcmalloc), _) if base.starts_with("delete") => plain(Op::Free, &[0]),
        (Some(Family::Mimalloc), _) => match base {
            "zalloc" | "malloc_small" | "zalloc_small" | "malloc_aligned" | "zalloc_aligned"
            | "malloc_aligned_at" | "zalloc_aligned_at" => plain(Op::Alloc, &[0]),
            "umalloc" | "umalloc_small" | "uzalloc_small" | "umalloc_aligned"
            | "uzalloc_aligned" => plain(Op::Alloc, &[0]),
            // Each may have its own inlined copy of `mi_free`.
            "ufree" | "free_small" | "free_size" | "free_size_aligned" | "free_aligned" => {
                plain(Op::Free, &[0])
            }
            "mallocn" | "ucalloc" | "calloc_aligned" | "calloc_aligned_at" => {
                plain(Op::Alloc, &[0, 1])
            }
            "rezalloc"
            | "urealloc"
            | "rezalloc_aligned_at"
            | "realloc_aligned"
            | "rezalloc_aligned"
            | "realloc_aligned_at" => plain(Op::Realloc, &[0, 1]),
            "reallocn"
            | "recalloc"
            | "recalloc_aligned"
            | "recalloc_aligned_at"
            | "aligned_recalloc"
            | "aligned_offset_recalloc" => plain(Op::Realloc, &[0, 1, 2]),
            // `mi_heap_malloc` and its kin are left out: `mi_heap_destroy` frees their blocks unseen.
            "new" | "new_aligned" | "new_nothrow" | "new_aligned_nothrow" => {
                throwing(Op::Alloc, &[0])
            }
            "new_realloc" => throwing(Op::Realloc, &[0, 1]),
            "new_reallocn" => throwing(Op::Realloc, &[0, 1, 2]),
            "new_n" => throwing(Op::Alloc, &[0, 1]),
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_new_is_known_to_throw() {
        for name in
            ["_Znwm", "_ZnamSt11align_val_t", "_ZnwmRKSt9nothrow_t", "tc_newarray", "mi_new_n"]
        {
            assert!(signature(name).unwrap().throws, "{name}");
        }
    }

    #[test]
    fn lookalikes_are_left_alone() {
        for name in
            ["_ZnwmPv", "_ZdlPvS_", "mi_open", "xmalloc", "malloc.cold", "je_mmap", "tc_new.cold"]
        {
            assert_eq!(signature(name), None, "{name}");
        }
    }

    #[test]
    fn footprints_follow_each_allocators_classes() {
        let of =
            |family: Family| [0, 24, 25, 129, 1000, u64::MAX].map(|size| family.footprint(size));
        assert_eq!(of(Family::Glibc), [32, 32, 48, 144, 1008, u64::MAX]);
        assert_eq!(of(Family::Jemalloc), [8, 32, 32, 160, 1024, u64::MAX]);
        assert_eq!(of(Family::Tcmalloc), [8, 32, 32, 144, 1024, u64::MAX]);
    }

    #[test]
    fn only_a_suffix_that_keeps_the_arguments_is_dropped() {
        let names = [
            "mi_free.lto_priv.0",
            "mi_free.llvm.123",
            "mi_free.part.0.lto_priv.0",
            "mi_free.llvm.1.cold",
        ];
        assert_eq!(
            names.map(|name| signature(source_name(name)).is_some()),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_prefix_names_its_family() {
        let sized = signature("_rjem_sdallocx").unwrap();
        assert_eq!((sized.op, sized.family), (Op::Free, Some(Family::Jemalloc)));
    }
}
