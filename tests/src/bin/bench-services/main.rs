//! Services of many processes: verdicts, the time to a limit, and costs. And a large debug file.

mod cost;
mod debug;
mod verdicts;

fn main() {
    memleak_tests::bench::run_sections(
        &[
            ("verdicts", verdicts::pooled),
            ("limit", verdicts::limit),
            ("workers", cost::workers),
            ("crowd", cost::crowd),
            ("debug", debug::large_file),
        ],
        &[],
    );
}
