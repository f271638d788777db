//! What /metrics holds.

use std::process::Command;

use memleak_tests::{Daemon, run, wait_for, wait_until};

use crate::support::{Home, check_with_promtool, pid_label, series, service};

#[test]
fn series_are_bounded_sum_to_the_total_and_go_with_the_process() {
    let (home, mut target) = (Home::new(), service().start());
    let config = home.write("memleak.toml", "interval = '1h'\n[metrics]\nsites_per_process = 5\n");
    let pid = target.pid().to_string();
    let daemon = Daemon::start(&["--config", &config, "--pid", &pid, "--exact"]);
    target.ask("sites 100");
    target.ask("leak 10 1000");
    let label = pid_label(&target);
    let scrape = wait_for("every block", || {
        let scrape = daemon.get("/metrics");
        let heap = series(&scrape, "memleak_outstanding_bytes", &[&label, "kind=\"heap\""]);
        (heap == [16_400.0]).then_some(scrape)
    });
    check_with_promtool(&scrape);
    let of = |name: &str, other| series(&scrape, &format!("memleak_{name}"), &[&label, other]);
    let sites = of("site_outstanding_bytes", "");
    assert_eq!((sites.len(), sites.iter().sum::<f64>()), (6, 16_400.0));
    assert_eq!(of("site_outstanding_bytes", "function=\"leak_blocks\""), [10_000.0]);
    assert_eq!(of("site_outstanding_bytes", "site=\"other\""), [96.0 * 64.0]);
    assert_eq!(of("outstanding_objects", "heap"), [110.0]);
    assert_eq!(of("allocated_bytes_total", "heap"), [16_400.0]);
    assert_eq!(of("process_info", ",mode=\"exact\""), [1.0]);
    assert_eq!(of("lost_events_total", "").into_iter().reduce(f64::max), Some(0.0));
    for name in ["growth_bytes_per_second", "overhead_ratio", "limit_bytes"] {
        assert_eq!(of(name, "").len(), 1, "{name}");
    }
    assert_eq!(of("resident_bytes", "category=\"heap\"").len(), 1);
    assert_eq!(series(&scrape, "memleak_build_info", &["version=", "revision="]), [1.0]);

    target.finish();
    wait_until("its series to go", || !daemon.get("/metrics").contains(&label));
}

#[test]
fn pprof_reads_both_routes_and_their_totals_equal_the_reports() {
    let mut targets = [service().start(), service().start()];
    let pids = targets.each_ref().map(|target| target.pid().to_string());
    let daemon = Daemon::start(&["--pid", &pids.join(","), "--exact", "--interval", "100ms"]);
    for (target, count) in targets.iter_mut().zip([10, 200]) {
        target.ask(&format!("leak {count} 1000"));
        wait_until("its report", || {
            daemon.report(target.pid()).process().live_bytes == count * 1000
        });
    }
    let home = Home::new();
    for (route, kind, total) in [
        ("heap".to_owned(), "inuse_space", 210_000),
        (format!("heap?pid={}", pids[0]), "inuse_space", 10_000),
        (format!("allocs?pid={}", pids[1]), "alloc_space", 200_000),
    ] {
        let mut pprof = Command::new("go");
        pprof.args(["tool", "pprof", "-top", "-unit=B"]).env("PPROF_TMPDIR", home.path(""));
        let top =
            run(pprof.arg(format!("http://{}/debug/pprof/{route}", daemon.address))).success();
        for expected in
            [format!("Type: {kind}"), format!("of {total}B total"), "leak_blocks".into()]
        {
            assert!(top.stdout.contains(&expected), "{route}: {top:?}");
        }
    }
}

#[test]
fn a_scraper_gets_stable_labels_and_a_person_gets_all() {
    let (home, mut target) = (Home::new(), service().start());
    let daemon =
        Daemon::start(&["--pid", &target.pid().to_string(), "--exact", "--interval", "100ms"]);
    target.ask("sites 100");
    wait_until("its sites", || daemon.report(target.pid()).process().sites.len() == 100);
    // How many different sets of text labels the samples have.
    let series = |agent: &str, query: &str| {
        let url = format!("http://{}/debug/pprof/allocs{query}", daemon.address);
        let client =
            ureq::Agent::config_builder().proxy(None).user_agent(agent).build().new_agent();
        let body = client.get(url).call().unwrap().into_body().read_to_vec().unwrap();
        std::fs::write(home.path("profile"), body).unwrap();
        let mut pprof = Command::new("go");
        let raw = run(pprof.args(["tool", "pprof", "-raw"]).arg(home.path("profile"))).success();
        let labels = Vec::from_iter(raw.stdout.lines().filter(|line| line.contains("pid:[")));
        assert_eq!(labels.len(), 100, "{}", raw.stdout);
        std::collections::HashSet::<_>::from_iter(labels).len()
    };
    let (alloy, pprof) = ("Alloy/v1.8.0 (linux; helm)", "Go-http-client/1.1");
    assert_eq!([series(alloy, ""), series(pprof, "?labels=stable")], [1, 1]);
    assert_eq!(series("Alloy OTel Extension/v1.12.0", ""), 1);
    assert_eq!([series(pprof, ""), series(alloy, "?labels=all")], [100, 100]);
}
