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
            "forks::a_command_is_followed_through_exec",
            "harm::bad_alloc_stays_caught_under_tcmalloc",
            "harm::longjmp",
            "stacks::c_stacks",
        ],
        more: &[
            "accounting::eight_threads",
            "accounting::every_cpp",
            "allocators::musl_shared",
            "cpu::seventy",
            "detach::after_sigkill",
            "errors::a_kernel_thread",
            "forks::children_and_grandchildren",
            "harm::a_seccomp_filter",
            "harm::bad_alloc_stays_caught_under_jemalloc",
            "harm::swapcontext",
            "lifecycle::a_crash_is_named",
            "mappings::",
            "runtimes::python_lines",
            "runtimes::the_c_heap_of_a_go_program",
        ],
    },
    Suite {
        name: "census",
        short: &["architectures::", "harm::no_page_is_faulted_in_or_unshared::jemalloc"],
        more: &[
            "harm::",
            "rights::a_refusal",
            "rights::a_user",
            "rights::yama",
            "scan::finds_lost_blocks",
            "statistics::glibc::static",
            "statistics::jemalloc::static",
            "statistics::musl::static",
            "statistics::tcmalloc::static",
        ],
    },
    Suite { name: "holders", short: &[], more: &["safety::a_signal"] },
    Suite { name: "verdicts", short: &[], more: &["corpus::a_leak"] },
];

impl Suite {
    pub fn filters(&self, is_short: bool) -> Vec<String> {
        let more = if is_short { &[] } else { self.more };
        self.short.iter().chain(more).map(|&filter| filter.to_owned()).collect()
    }
}
