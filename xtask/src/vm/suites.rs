//! Which tests run in a guest. Emulation makes each take seconds.

pub struct Suite {
    pub name: &'static str,
    /// A test for each thing that the kernel or the processor does for memleak; and the rest.
    short: &'static [&'static str],
    more: &'static [&'static str],
}

/// The test that reads the core files of every architecture.
pub const CORES: (&str, &str) = ("census", "architectures::a_core_opens");

pub const SUITES: [Suite; 4] = [
    Suite {
        name: "tracer",
        short: &[
            "accounting::every_c_call",
            "cpu::python",
            "detach::after_sigkill",
            "errors::a_kernel_thread",
            "forks::a_command_is_followed_through_exec",
            "harm::bad_alloc_stays_caught_under_jemalloc",
            "harm::longjmp",
            "lifecycle::a_crash_is_named",
            "mappings::",
            "runtimes::python_lines",
            "stacks::c_stacks",
        ],
        more: &[
            "accounting::",
            "allocators::musl",
            "cpu::seventy",
            "cpu::time_in_the_kernel",
            "detach::",
            "forks::children_and_grandchildren",
            "harm::",
            "runtimes::the_c_heap_of_a_go_program",
            "stacks::code_without_unwind_tables",
            "stacks::cpp_stacks",
        ],
    },
    Suite {
        name: "census",
        short: &[
            "architectures::",
            "harm::no_page_is_faulted_in_or_unshared::glibc",
            "scan::finds_what_leaked_before::jemalloc",
        ],
        more: &[
            "harm::",
            "rights::",
            "scan::finds_what",
            "::shared",
            "series::a_container_that_doubles",
        ],
    },
    Suite {
        name: "holders",
        short: &[],
        more: &["lost::a_live_process", "safety::a_paused", "safety::a_signal"],
    },
    Suite { name: "verdicts", short: &[], more: &["corpus::"] },
];

impl Suite {
    pub fn filters(&self, is_short: bool) -> Vec<String> {
        let more = if is_short { &[] } else { self.more };
        self.short.iter().chain(more).map(|&filter| filter.to_owned()).collect()
    }
}
