//! Ten blocks a second, at 20,000 requests a second.

use memleak_tests::{Allocator, Daemon, Service, wait_for};

/// The line is named, with the census's rate, and its type's earlier bytes only as an estimate.
fn check(language: &'static str, allocator: Allocator, fate: &'static str) {
    let service = Service { language, ..Service::new(allocator, fate) };
    let target = service.start();
    let daemon = Daemon::start(&["--interval=1s"]);
    daemon.client(&["attach", &target.pid().to_string()]).success();
    let process = wait_for("a line", || {
        let process = daemon.report(target.pid()).process().clone();
        (!process.findings("leaking").is_empty()).then_some(process)
    });
    let finding = crate::only_finding(&process);
    assert!(service.is_culprit(&finding.frame), "{finding:?}");
    assert_eq!(process.mode, "windowed");
    let blocks = finding.growth_bytes_per_second / Service::BLOCK;
    assert!((4.0..20.0).contains(&blocks), "{finding:?}");

    let credit = &finding["types"][0];
    let mut types = process["heap"]["types"].as_array().unwrap().iter();
    let kind = types.find(|kind| kind["id"] == credit["type"]).unwrap();
    assert_eq!((&kind["verdict"], &kind["sites"][0]), (&"leaking".into(), &finding["sites"][0]));
    assert!(credit["estimated_earlier_bytes"].as_u64() <= kind["live_bytes_series"][0].as_u64());
}

#[test]
fn a_rare_path_in_cpp_under_jemalloc() {
    check("cpp", Allocator::Jemalloc, "rare");
}

#[test]
fn a_hot_site_in_cpp_under_glibc() {
    check("cpp", Allocator::Glibc, "hot");
}

#[test]
fn a_hot_site_behind_a_wrapper_in_c_under_jemalloc() {
    check("c", Allocator::Jemalloc, "hot");
}

#[test]
fn a_rare_path_in_rust_under_glibc() {
    check("rs", Allocator::Glibc, "rare");
}
