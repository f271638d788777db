//! Sampled totals are unbiased.

use memleak_tests::{Child, Trace};

use crate::support::program;

/// Each case takes over 10,000 live samples, which puts 5% at five standard deviations or more.
fn check(interval: &str, blocks: &str, arguments: &[&str]) {
    let mut target = Child::ready(program("sizes.c").command().args(arguments));
    let options = ["--sample-interval", interval, "--overhead-budget", "off"];
    let trace = Trace::attach(target.pid(), &options);
    let truth = target.ask(blocks);
    let report = trace.stop();
    let process = report.process();
    assert_eq!((process.mode.as_str(), process.lost_events), ("sampled", 0));

    let site = process.site("allocate");
    let count: u64 = blocks.split(' ').next().unwrap().parse().unwrap();
    let samples = site["live_samples"].as_u64().unwrap();
    assert!((10_000..count * 3 / 4).contains(&samples), "{samples} samples");
    for (estimate, truth) in [site.live_bytes, site.allocated_bytes].iter().zip(truth.split(' ')) {
        let ratio = *estimate as f64 / truth.parse::<f64>().unwrap();
        assert!((0.95..1.05).contains(&ratio), "{estimate} for {truth}");
    }
}

#[test]
fn small_blocks() {
    check("512", "200000 32 64", &[]);
}

#[test]
fn blocks_as_large_as_the_interval() {
    check("32KiB", "40000 16384 32768", &[]);
}

#[test]
fn mixed_sizes() {
    check("8KiB", "80000 16 65536", &[]);
}

#[test]
fn equal_calls_that_pass_two_probes() {
    check("128", "60000 64 64", &["realloc"]);
}
