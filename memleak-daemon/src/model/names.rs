//! The words that a report chooses from.

use serde::{Deserialize, Serialize};

/// Declares an enum whose names in JSON, labels and text are the same.
macro_rules! named {
    ($(#[$meta:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        $(#[$meta])*
        pub enum $name { $($(#[$each])* #[serde(rename = $text)] $variant),+ }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

named! {
    /// Ordered from finest to coarsest. Figures outside `Exact` are estimates.
    #[derive(Default)]
    Mode { #[default] Exact = "exact", Sampled = "sampled", Windowed = "windowed" }
}

named! {
    /// Why tracing stopped. `Signal` is a signal to memleak, or a request to detach. `Error` is
    /// a trace that could not go on; a warning says why.
    Ended { Duration = "duration", Signal = "signal", Exit = "exit", Exec = "exec", Oom = "oom", Error = "error" }
}

named! {
    #[derive(Default)]
    Kind { #[default] Heap = "heap", Mmap = "mmap" }
}

named! {
    #[derive(Default)]
    Language {
        #[default] Native = "native",
        Python = "python",
        Java = "java",
        Javascript = "javascript",
        Go = "go",
    }
}

impl Language {
    /// Whether its objects lie in a collected heap of its runtime's own.
    pub fn is_collected(self) -> bool {
        matches!(self, Self::Java | Self::Javascript | Self::Go)
    }

    /// The package that its runtime and its standard library go by.
    pub fn own_package(self) -> Option<&'static str> {
        match self {
            Self::Native => None,
            Self::Javascript => Some("node"),
            other => Some(other.as_str()),
        }
    }
}

named! {
    /// What a runtime has memory for. Where it can't be told apart, `Heap` is all that it has mapped.
    #[derive(Default)]
    Use {
        #[default] Heap = "heap",
        Metaspace = "metaspace",
        CodeCache = "code_cache",
        Threads = "threads",
        Collector = "collector",
        Buffers = "buffers",
        Malloc = "malloc",
    }
}

named! {
    /// In the order that reports list them.
    #[derive(Default)]
    Verdict { Leaking = "leaking", Suspect = "suspect", Stable = "stable", #[default] Unknown = "unknown" }
}

named! {
    /// What takes the memory. `Leak` is blocks in use; `Allocator` is freed, but not returned.
    Cause {
        Leak = "leak",
        Allocator = "allocator",
        RuntimeHeap = "runtime_heap",
        Threads = "threads",
        Mappings = "mappings",
        Files = "files",
    }
}
