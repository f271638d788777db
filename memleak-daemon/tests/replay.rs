//! Recordings of real traces come to their verdicts again, with no process and no root.

use std::io::BufReader;

use memleak_daemon::{
    books,
    model::{Mode, Process, Site, Verdict},
};
use xz2::read::XzDecoder;

fn replay(packed: &[u8]) -> Process {
    books::replay(BufReader::new(XzDecoder::new(packed))).unwrap()
}

fn sites_in<'a>(process: &'a Process, function: &str) -> Vec<&'a Site> {
    let has = |site: &&Site| site.frames.iter().any(|it| it.function.as_deref() == Some(function));
    let sites: Vec<_> = process.sites.iter().filter(has).collect();
    assert!(!sites.is_empty(), "no site in {function}");
    sites
}

#[track_caller]
fn assert_leaks_at(process: &Process, truth: f64) {
    let trend = &process.trend;
    assert_eq!(trend.verdict, Verdict::Leaking, "{}", trend.reason);
    let uncertainty = trend.growth_uncertainty_bytes_per_second.unwrap();
    assert!((trend.growth_bytes_per_second - truth).abs() <= uncertainty, "{}", trend.reason);
    assert!(uncertainty < 0.2 * truth, "{}", trend.reason);
}

#[test]
fn a_continuous_run_tells_the_leak_from_the_cache() {
    let process = replay(include_bytes!("recordings/continuous.jsonl.xz"));
    assert_eq!((process.mode, process.lost_events), (Mode::Exact, 0));
    let sites = ["parse_headers", "cache_page", "read_request"].map(|it| sites_in(&process, it)[0]);
    assert_eq!(sites.map(|it| it.verdict), [Verdict::Leaking, Verdict::Stable, Verdict::Stable]);
    // One request in four forgets its block.
    assert!(sites[0].live_objects.abs_diff(sites[2].allocated_objects / 4) <= 1);
    assert_leaks_at(&process, sites[0].live_bytes as f64 / process.duration_seconds);
}

#[test]
fn a_windowed_run_finds_the_leak_and_blames_no_decoy() {
    let process = replay(include_bytes!("recordings/windowed.jsonl.xz"));
    assert_eq!(process.mode, Mode::Windowed);
    assert_eq!(sites_in(&process, "leak")[0].verdict, Verdict::Leaking);
    for decoy in ["decoy_temporary", "decoy_cache", "decoy_request"] {
        assert!(
            sites_in(&process, decoy).iter().all(|it| it.verdict > Verdict::Suspect),
            "{decoy}"
        );
    }
    assert_leaks_at(&process, 1000.0 * 48.0);
}
