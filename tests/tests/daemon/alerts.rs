//! Findings, and so alerts, follow a process's present state.

use std::time::{Duration, Instant};

use memleak_tests::{Daemon, caches::Cache, http_get, in_pid_namespace, wait_for, wait_until};
use serde_json::Value;

use crate::{
    prometheus::{prometheus, query},
    support::{Home, auto, json, listed, pid_label, report, series, service},
};

fn firing(port: u16) -> Vec<Value> {
    let answer: Value = serde_json::from_slice(&http_get(port, "/api/v1/alerts").body).unwrap();
    let all = answer["data"]["alerts"].as_array().unwrap().iter();
    all.filter(|alert| alert["state"] == "firing").cloned().collect()
}

#[test]
fn two_filling_caches_and_a_leak_end_with_one_alert_that_lasts_as_the_leak_does() {
    in_pid_namespace(|| {
        let daemons = [auto(&["--exclude-name", "^prometheus$"])];
        let (home, daemon) = (Home::new(), &daemons[0]);
        let (_prometheus, port) = prometheus(&home, &daemons);
        let (_caches, mut leaker) = ([Cache::redis(), Cache::memcached()], service().start());
        leaker.ask("gather 1000");
        let pid = leaker.pid().to_string();

        let is_the_leak =
            |it: &Value| it["labels"]["pid"] == pid && it["labels"]["severity"] != "info";
        let alert = wait_for("one alert, above a notice", || match &firing(port)[..] {
            [alert] if is_the_leak(alert) => Some(alert.clone()),
            _ => None,
        });
        let text = alert["annotations"]["description"].as_str().unwrap();
        for part in [
            "from gather_blocks (service.c:",
            "held by the global `gathered`",
            "its limit is about",
        ] {
            assert!(text.contains(part), "{text}");
        }
        let others = |of| {
            query(
                port,
                &format!("max_over_time({of}[10m]) and on (pid) {{pid!='{pid}', job='memleak'}}"),
            )
        };
        assert!(
            !others("memleak_leak_growth_bytes_per_second").is_empty(),
            "no cache was seen to fill"
        );
        assert_eq!(others("ALERTS{alertstate='firing', severity!='info'}"), [] as [Value; 0]);
        let list = daemon.client(&["list"]).stdout;
        assert_eq!(list.lines().filter(|line| line.contains(", leaking")).count(), 1, "{list}");

        // For longer than the rules look back.
        let stays = || {
            let start = Instant::now();
            wait_until("eight seconds", || {
                let now = firing(port);
                assert!(now.len() == 1 && now[0]["activeAt"] == alert["activeAt"], "{now:?}");
                assert!(now[0]["annotations"].to_string().contains("`gathered`"), "{now:?}");
                start.elapsed() > Duration::from_secs(8)
            });
        };
        daemon.client(&["attach", &pid]);
        stays();
        daemon.client(&["detach", &pid]);
        stays();

        leaker.ask("rest");
        wait_until("the alert to clear", || firing(port).is_empty());
        assert_eq!(report(daemon, leaker.pid()).process()["verdict"], "stable");
    });
}

#[test]
fn a_leak_is_followed_after_a_detach_until_a_second_one() {
    let (mut target, daemon) = (service().start(), Daemon::start(&["--interval", "200ms"]));
    let (pid, label) = (target.pid().to_string(), pid_label(&target));
    let rates =
        || series(&daemon.get("/metrics"), "memleak_leak_growth_bytes_per_second", &[&label]);
    target.ask("drip 1000");
    daemon.client(&["attach", &pid, "--exact"]);
    wait_until("the line", || {
        listed(daemon.address.port(), target.pid())["findings"][0]["function"] == "drip_blocks"
    });
    assert!(daemon.client(&["detach", &pid]).stdout.contains("still counted"));

    target.ask("seep 4000");
    wait_until("a leak that began after the probes", || rates() > vec![800_000.0]);
    assert!(report(&daemon, target.pid()).process()["counted_until"].is_number());

    assert_eq!(json(&daemon, &["detach", &pid])["counting"], false);
    assert!(rates().is_empty());
    assert!(daemon.client(&["list"]).stdout.contains("detached, was leaking"));
}

#[test]
fn a_leak_of_mappings_outlasts_a_trace_that_is_too_short_to_find_it_again() {
    let (mut target, daemon) = (service().start(), Daemon::start(&["--interval", "200ms"]));
    let pid = target.pid().to_string();
    let lines = || {
        series(&daemon.get("/metrics"), "memleak_finding_growth_bytes_per_second", &["map_pages"])
    };
    target.ask("map 4096");
    daemon.client(&["attach", &pid]);
    wait_until("the line", || !lines().is_empty());
    for command in ["detach", "attach", "detach"] {
        daemon.client(&[command, &pid]);
    }
    assert_eq!(lines().len(), 1);
    target.signal(libc::SIGSTOP);
    wait_until("the finding to clear", || lines().is_empty());
}

#[test]
fn the_fastest_grower_takes_the_place_of_a_slower_one() {
    in_pid_namespace(|| {
        let home = Home::new();
        let config = home.write("memleak.toml", "[auto]\nmax_traced = 1\nmax_counted = 1\n");
        let (mut daemon, mut slow, mut fast) =
            (auto(&["--config", &config]), service().start(), service().start());
        // Its allocator keeps what it frees, which is an answer that would hold the place for minutes.
        slow.ask("hoard 4096");
        daemon.child.wait_for_stderr(&format!("counting the heap of {}", slow.pid()));
        fast.ask("drip 40000");
        daemon.child.wait_for_stderr(&format!(
            "stopped counting {}: another process grows faster",
            slow.pid()
        ));
        daemon
            .child
            .wait_for_stderr(&format!("stopped tracing {}: it has its verdict", fast.pid()));
        let finding = &listed(daemon.address.port(), fast.pid())["findings"][0];
        assert!(finding["lost_bytes"].as_u64() > Some(0), "{finding}");
    });
}

#[test]
fn the_alert_of_long_lived_workers_clears_too() {
    in_pid_namespace(|| {
        let (daemon, mut parent) = (auto(&[]), service().start());
        let workers = [(); 2].map(|()| parent.ask("fork").parse::<i32>().unwrap());
        let rates = |labels: &[&str]| {
            series(&daemon.get("/metrics"), "memleak_finding_growth_bytes_per_second", labels)
        };
        wait_until("the service's line", || {
            !rates(&["service=\"service\"", "drip_blocks"]).is_empty()
        });
        wait_until("the probes to come out", || {
            series(&daemon.get("/metrics"), "memleak_traced_processes", &[]) == [0.0]
        });
        assert_eq!(rates(&[]).len(), 1);
        // SAFETY: the call takes no pointers.
        workers.into_iter().for_each(|pid| _ = unsafe { libc::kill(pid, libc::SIGSTOP) });
        wait_until("the finding to clear", || rates(&[]).is_empty());
    });
}
