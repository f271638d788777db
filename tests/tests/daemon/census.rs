//! `--auto` takes the census first.

use std::process::Command;

use memleak_tests::{Child, Daemon, Program, in_pid_namespace, run, wait_for, wait_until};

use crate::support::{
    auto, check_with_promtool, is_probed, json, listed, pid_label, report, series, service,
};

#[test]
fn memory_that_the_allocator_keeps_gets_that_answer_and_no_probes() {
    in_pid_namespace(|| {
        let mut target = service().start();
        target.ask("hoard 20000");
        let (pid, mut daemon) = (target.pid().to_string(), auto(&[]));
        let census = |daemon: &Daemon| listed(daemon.address.port(), target.pid())["census"].take();
        // Long after the 24 intervals for which a suspect is given the benefit of the doubt.
        let answer = wait_for("the cause to last", || {
            Some(census(&daemon)).filter(|it| {
                it["cause"] == "allocator" && it["duration_seconds"].as_f64() > Some(15.0)
            })
        });
        assert!(answer["verdict"] != "leaking" && answer["remedy"].is_string(), "{answer}");
        assert!(listed(daemon.address.port(), target.pid())["trace"].is_null());
        let list = daemon.client(&["list"]).stdout;
        assert!(list.contains("counting, ") && list.contains("the allocator keeps"), "{list}");
        let text = daemon.client(&["report", &pid]).stdout;
        assert!(text.contains("malloc_trim"), "{text}");

        let (scrape, label) = (daemon.get("/metrics"), pid_label(&target));
        check_with_promtool(&scrape);
        let of = |name: &str, other| series(&scrape, &format!("memleak_{name}"), &[&label, other]);
        let [used, free] = ["used", "free_resident"].map(|state| of("heap_bytes", state)[0]);
        assert!(free > 8e6 && used < free / 10.0, "{used} used, {free} free");
        assert_eq!(of("type_outstanding_bytes", "").iter().sum::<f64>(), used);
        assert_eq!(of("cause_info", "cause=\"allocator\""), [1.0]);
        assert_eq!(of("process_info", ",mode=\"census\""), [1.0]);
        assert!(of("outstanding_bytes", "").is_empty() && of("site_leaking", "").is_empty());
        let totals = ["counted", "traced"]
            .map(|it| series(&scrape, &format!("memleak_{it}_processes"), &[])[0]);
        assert_eq!(totals, [1.0, 0.0]);
        assert!(json(&daemon, &["scan", &pid])["processes"][0]["scan"].is_object());
        let refusal = run(&mut daemon.command(&["inspect", &pid, "0x1000"])).code(1).stderr;
        assert!(refusal.contains("only counted"), "{refusal}");
        assert!(!is_probed(&target) && !daemon.child.stderr().contains("attached to"));

        // Probes that are asked for join the census, and do not start it again.
        daemon.client(&["attach", &pid]);
        let traced = report(&daemon, target.pid()).process().clone();
        let counted_for = traced["heap"]["series_seconds"].as_array().unwrap().last().unwrap();
        assert!(
            traced["census_only"] == false && counted_for.as_f64() > Some(10.0),
            "{counted_for}"
        );
        target.finish();
        assert!(daemon.child.wait_for_stderr("stopped tracing").contains("allocator"));
    });
}

#[test]
fn a_count_takes_a_baseline_and_ends_with_a_detach_or_with_its_process() {
    in_pid_namespace(|| {
        let [mut detached, mut exiting] = [(); 2].map(|()| service().start());
        let mut daemon = auto(&[]);
        for target in [&mut detached, &mut exiting] {
            target.ask("hoard 20000");
            daemon.child.wait_for_stderr(&format!("counting the heap of {}", target.pid()));
        }
        let pid = detached.pid().to_string();
        daemon.client(&["baseline", &pid]);
        detached.ask("leak 100 200");
        wait_until("the change by type", || {
            let diff = json(&daemon, &["report", &pid, "--since-baseline"]);
            let types = diff["processes"][0]["heap"]["types"].as_array().unwrap();
            types.iter().any(|it| it["block_bytes"] == 208 && it["live_objects_change"] == 100)
        });
        daemon.client(&["detach", &pid]);
        exiting.finish();
        for (target, ended) in [(&detached, "signal"), (&exiting, "exit")] {
            let line = daemon.child.wait_for_stderr(&format!("stopped counting {}", target.pid()));
            assert!(line.contains(".json"), "{line}");
            let kept = report(&daemon, target.pid()).process().clone();
            assert_eq!((kept.ended.as_deref(), kept["heap"].is_object()), (Some(ended), true));
        }
        assert!(!daemon.get("/metrics").contains("memleak_heap_bytes"));
    });
}

#[test]
fn growth_that_no_census_covers_gets_probes() {
    in_pid_namespace(|| {
        let mut mapper = service().start();
        mapper.ask("map 8192");
        let mut opaque = Child::ready(&mut Command::new(Program::new("daemon/own_heap.c").build()));
        opaque.ask("drip 4000");
        let mut daemon = auto(&[]);
        for (target, function) in [(&mapper, "map_pages"), (&opaque, "drip_blocks")] {
            let line = daemon.child.wait_for_stderr(&format!("stopped tracing {}", target.pid()));
            assert!(line.contains("leaking") && line.contains(function), "{line}");
        }
        daemon.child.wait_for_stderr(&format!("counting the heap of {}", mapper.pid()));
        daemon.child.wait_for_stderr(&format!("cannot count the heap of {}", opaque.pid()));
    });
}

#[test]
fn with_no_census_it_goes_straight_to_probes() {
    in_pid_namespace(|| {
        let mut target = service().start();
        target.ask("hoard 20000");
        let mut daemon = auto(&["--no-census"]);
        daemon.child.wait_for_stderr(&format!("attached to {}", target.pid()));
        assert!(!daemon.child.stderr().contains("count"), "{}", daemon.child.stderr());
        assert!(report(&daemon, target.pid()).process()["heap"].is_null());
    });
}
