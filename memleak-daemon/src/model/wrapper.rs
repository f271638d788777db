//! Tells the code that wants memory from the wrappers that fetch it.
//!
//! Most are found in the machine code, and flagged. The names here are for what that can't show:
//! containers, which keep their blocks, and wrappers that are inlined or called from other files.

use regex::Regex;

use super::{Frame, Kind, Site};

impl Frame {
    /// The function's name, or module+offset where there is none. Not yet safe for a terminal.
    pub fn label(&self) -> String {
        match (&self.function, &self.module, self.offset) {
            (Some(function), ..) => function.to_string(),
            (None, Some(module), Some(offset)) => format!("{module}+{offset:#x}"),
            (None, None, Some(address)) => format!("{address:#x}"),
            (None, _, None) => "[unknown]".to_owned(),
        }
    }

    /// `file:line`, as far as it is known. Not yet safe for a terminal.
    pub fn location(&self) -> Option<String> {
        let file = self.file.as_deref()?;
        Some(self.line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")))
    }

    /// Whether it is known, by its flag or its name, to return the block that it allocates.
    pub fn returns_its_block(&self) -> bool {
        self.wrapper
            || self.function.as_deref().is_some_and(is_named_like_malloc)
            || self.module.as_deref().is_some_and(is_allocator)
    }

    pub fn is_wrapper(&self) -> bool {
        let file = self.file.as_deref().unwrap_or("");
        let function = self.function.as_deref().unwrap_or("");
        // C++ programs have namespaces of these names too, and only their names list arguments.
        let may_be_rust = file.ends_with(".rs")
            || file.is_empty() && !function.trim_end_matches(" const").ends_with(')');
        self.returns_its_block()
            || KEEPERS.iter().any(|prefix| qualified_name(function).starts_with(prefix))
            || may_be_rust && ["alloc::", "core::"].iter().any(|name| qualified_name(function).starts_with(name))
            // Inlined templates and a stripped allocator's inner functions lack their full names.
            || LIBRARY_SOURCES.iter().any(|folder| file.contains(folder))
    }
}

impl Site {
    /// The innermost frame that isn't an allocator wrapper or, with an interpreter, the user's own.
    pub fn caller(&self) -> Option<&Frame> {
        self.interpreted_caller().or_else(|| self.native_caller())
    }

    fn native_caller(&self) -> Option<&Frame> {
        let mut callers = self.frames.iter().enumerate().filter(|(_, frame)| !frame.is_wrapper());
        let Some((first, frame)) = callers.next() else { return self.frames.first() };
        // A library's unnamed helper belongs to the wrapper, in the same library, that called it.
        let helper = |at: usize| {
            let mut outer =
                self.frames[at..].iter().take(3).take_while(|f| f.module == frame.module);
            self.frames[at].function.is_none()
                && outer.find(|f| f.function.is_some()).is_some_and(Frame::is_wrapper)
        };
        if helper(first) {
            return callers.find(|&(at, _)| !helper(at)).map(|(_, frame)| frame).or(Some(frame));
        }
        Some(frame)
    }

    pub fn maps_thread_stacks(&self) -> bool {
        let mut names = self.frames.iter().take(4).filter_map(|frame| frame.function.as_deref());
        self.kind == Kind::Mmap && names.any(|name| name.contains("pthread_create"))
    }

    /// The label of [`Self::caller`].
    pub fn function(&self) -> String {
        self.caller().map_or_else(|| "[unknown]".to_owned(), Frame::label)
    }
}

/// Flags the functions whose names match, and what is inlined in them. `frames` are innermost first.
pub fn mark(frames: &mut [Frame], patterns: &[Regex]) {
    let mut inside = false;
    for frame in frames.iter_mut().rev() {
        let matches = |name: &str| patterns.iter().any(|pattern| pattern.is_match(name));
        inside = inside && frame.inlined || !patterns.is_empty() && matches(&frame.label());
        frame.wrapper |= inside;
    }
}

const LIBRARY_SOURCES: [&str; 5] = [
    "/include/c++/",
    "/include/python3",
    "/library/alloc/src/",
    "/library/core/src/",
    "/library/std/src/",
];

/// Whether a module of this name is an allocator and nothing else.
pub fn is_allocator(module: &str) -> bool {
    ["libjemalloc", "libtcmalloc", "libmimalloc"].iter().any(|name| module.starts_with(name))
}

/// How the names start of standard containers and of the C library's threads.
const KEEPERS: &[&str] = &[
    "std::",
    "__gnu_cxx::",
    "hashbrown::",
    "allocate_stack",
    "allocate_dtv",
    "_dl_allocate_tls",
    "__GI__dl_allocate_tls",
    "pthread_create",
    "__pthread_create",
];

/// How the names start of runtimes' entries, which are inlined or called through pointers.
const ENTRIES: &[&str] = &[
    "operator new",
    "__cxa_allocate",
    "__rust_",
    "__rustc::",
    "__rdl_",
    "__rg_",
    "_PyMem_",
    "PyMem_",
    "pymalloc_",
    "sqlite3Mem",
    "g_slice_",
    "_Cfunc_",
];

/// What wrappers' names end in, as in `xmalloc`, `g_strdup` and `CRYPTO_zalloc`.
const STEMS: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "zalloc",
    "valloc",
    "reallocarray",
    "memalign",
    "aligned_alloc",
    "strdup",
    "strndup",
    "wcsdup",
    "memdup",
    "asprintf",
    "mmap",
];

/// What may follow a stem, as in `zmalloc_usable` and `g_malloc0_n`.
const TAILS: &[&str] =
    &["_internal", "_usable", "_chk", "_or_die", "_zero", "zero", "_n", "_array"];

/// The longest word that may be joined to a stem, as in `ztrymalloc`.
const LONGEST_PREFIX: usize = 7;

/// What may stand before `_` and a stem. Any other word is taken for the program's own code.
const LIBRARIES: &[&str] = &[
    "g",
    "g_try",
    "av",
    "ck",
    "my",
    "je",
    "tc",
    "mi",
    "rb",
    "ruby",
    "uv",
    "ngx",
    "lua",
    "luam",
    "os",
    "libc",
    "gi",
    "gi___libc",
    "posix",
    "crypto",
    "openssl",
    "sqlite3",
    "pyobject",
    "perl",
    "zend",
    "safe",
    "checked",
    "try",
    "must",
    "xml",
    "curl",
    "pg",
    "git",
    "sdl",
    "mem",
    "sys",
    "s",
    "x",
];

fn is_named_like_malloc(function: &str) -> bool {
    let name = qualified_name(function);
    if ENTRIES.iter().any(|prefix| name.starts_with(prefix)) {
        return true;
    }
    // A class or a module may mean anything by `realloc`.
    if name.contains("::") {
        return false;
    }
    // Compilers name their clones `xmalloc.part.0`; versioned symbols end in `@GLIBC_2.2.5`.
    let plain = name.split(['.', '@']).next().unwrap_or(name).to_ascii_lowercase();
    let mut word = plain.trim_start_matches('_');
    for tail in TAILS {
        word = word.strip_suffix(tail).unwrap_or(word);
    }
    let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
    STEMS.iter().filter_map(|stem| word.strip_suffix(stem)).any(|prefix| {
        match prefix.rsplit_once('_') {
            Some((library, rest)) => {
                rest.len() <= 1 && LIBRARIES.contains(&library.trim_end_matches('_'))
            }
            // Not `addItemMap`.
            None if word.ends_with("mmap") => prefix.len() <= 1,
            None => prefix.len() <= LONGEST_PREFIX,
        }
    })
}

/// Drops a C++ return type and arguments, and the bracket of Rust's `<Type as Trait>::method`.
fn qualified_name(function: &str) -> &str {
    if let Some(inner) = function.strip_prefix('<') {
        // In `<T as alloc::string::ToString>`, the code is the trait's.
        return match inner.split_once(" as ") {
            Some((subject, name)) if !subject.contains("::") => name,
            _ => inner,
        };
    }
    let (mut depth, mut start) = (0i32, 0);
    for (at, c) in function.char_indices() {
        match c {
            '<' => depth += 1,
            '>' => depth -= 1,
            ' ' if depth == 0 && !function[..at].ends_with("operator") => start = at + 1,
            '(' if depth == 0 && at > start && !function[..at].ends_with("::") => {
                return &function[start..at];
            }
            _ => {}
        }
    }
    &function[start..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_told_from_callers() {
        let is_wrapper =
            |name: &str| Frame { function: Some(name.into()), ..Frame::default() }.is_wrapper();
        for name in [
            "operator new(unsigned long)",
            "operator new[]",
            "void std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int&&)",
            "<alloc::vec::Vec<T,A> as core::clone::Clone>::clone",
            "<T as alloc::string::ToString>::to_string",
            "alloc::raw_vec::finish_grow",
            "__GI___strdup",
            "__strdup",
            "xmalloc.part.0",
            "ztrymalloc_usable",
            "g_malloc0_n",
            "CRYPTO_zalloc",
            "sqlite3Malloc",
            "_PyObject_Malloc",
            "__vasprintf_internal",
        ] {
            assert!(is_wrapper(name), "{name}");
        }
        for name in [
            "main",
            "leak_malloc",
            "leak_by_realloc",
            "leak_mmap",
            "addItemMap",
            "sdsl::build_index(int)",
            "Cache::realloc(unsigned long)",
            "core::Cache::insert(int) const",
            "allocate_session",
            "std::string app::name(std::vector<int>)",
            "(anonymous namespace)::grow(int)",
            "<app::Cache as core::clone::Clone>::clone",
            "",
        ] {
            assert!(!is_wrapper(name), "{name}");
        }
    }

    fn caller(stack: &[(Option<&str>, &str)]) -> String {
        let frame = |&(function, module): &(Option<&str>, &str)| Frame {
            function: function.map(Into::into),
            module: Some(module.into()),
            offset: Some(16),
            ..Frame::default()
        };
        Site { frames: stack.iter().map(frame).collect(), ..Site::default() }.function()
    }

    #[test]
    fn the_caller_is_the_first_frame_outside_the_wrappers() {
        assert_eq!(caller(&[(Some("strdup"), "libc"), (Some("load"), "app")]), "load");
        assert_eq!(caller(&[(None, "libc"), (Some("asprintf"), "libc"), (Some("f"), "app")]), "f");
        assert_eq!(caller(&[(None, "app"), (Some("main"), "app")]), "app+0x10");
        assert_eq!(caller(&[(Some("xmalloc"), "app")]), "xmalloc");
        assert_eq!(caller(&[]), "[unknown]");
        let file = Some("/usr/include/c++/12/bits/std_thread.h".into());
        assert!(
            Frame { function: Some("thread<F>".into()), file, ..Frame::default() }.is_wrapper()
        );
    }
}
