//! Services: their selectors, their metrics, and `--auto` among their workers.

use std::{fs, process::Command};

use memleak_tests::{
    Cgroup, Child, Daemon, Report, in_pid_namespace, run,
    servers::{Prefork, is_the_leak},
    wait_for, wait_until,
};
use serde_json::Value;

use crate::support::{
    Home, auto, check_with_promtool, json, pid_label, series, service, show, text,
};

fn leaking_service(daemon: &Daemon) -> Value {
    wait_for("a service that leaks at its line", || {
        let report = Report::parse(&daemon.get("/api/v1/report"));
        let is_found = |it: &Value| {
            it["verdict"] == "leaking" && is_the_leak(&it["groups"][0]["frame"], "prefork.c")
        };
        report.services.into_iter().find(is_found)
    })
}

#[test]
fn a_services_metrics_outlast_its_workers() {
    in_pid_namespace(|| {
        let cgroup = Cgroup::new("web.service", 1 << 30);
        let prefork = Prefork { life_ms: 6000, ..Prefork::default() };
        let server = Child::ready(&mut cgroup.enclose(&prefork.command()));
        let unit = cgroup.folder.file_name().unwrap().to_str().unwrap();
        let daemon = Daemon::start(&["--unit", unit]);
        let name = leaking_service(&daemon)["name"].to_string();
        let label = format!("service={name}");
        let value = |metric: &str| series(&daemon.get("/metrics"), metric, &[&label]);
        wait_until("the metric", || value("memleak_service_leaking") == [1.0]);
        let exits = value("memleak_service_exits_total")[0];
        wait_until("all new workers, twice over", || {
            assert_eq!(value("memleak_service_leaking"), [1.0]);
            value("memleak_service_exits_total")[0] >= exits + 8.0
        });
        let rates = value("memleak_finding_growth_bytes_per_second");
        assert!(
            rates.len() == 1 && (rates[0] / prefork.leak_rate() - 1.0).abs() < 0.3,
            "{rates:?}"
        );
        assert_eq!(value("memleak_service_limit_bytes"), [f64::from(1 << 30)]);
        let scrape = daemon.get("/metrics");
        assert_eq!(series(&scrape, "memleak_pooled_info", &[&label, &pid_label(&server)]), [1.0]);
        check_with_promtool(&scrape);
        assert_eq!(json(&daemon, &["list"])["services"][0]["verdict"], "leaking");
        for command in ["list", "report"] {
            let text = daemon.client(&[command]).stdout;
            assert!(text.contains("-web") && text.contains("audit"), "{text}");
        }
    });
}

#[test]
fn auto_follows_a_service_to_its_new_workers() {
    in_pid_namespace(|| {
        let _server = Prefork { workers: 2, size: 4000, ..Prefork::default() }.start();
        let service = leaking_service(&auto(&[]));
        assert!(service["selector"] == "--auto" && service["exited_processes"].as_u64() > Some(1));
    });
}

#[test]
fn a_process_that_is_killed_for_memory_leaves_its_last_census() {
    in_pid_namespace(|| {
        let home = Home::new();
        let options = ["--auto", "--interval", "200ms", "--exclude-name", "^daemon-"];
        let (mut daemon, _) = home.start(&options);
        for how in ["counting", "tracing"] {
            let cgroup = Cgroup::new("census", 96 << 20);
            let mut target = Child::ready(&mut cgroup.enclose(&service().command()));
            let pid = target.pid().to_string();
            target.ask("leak 777 600");
            target.ask("hoard 20000");
            daemon.wait_for_stderr(&format!("counting the heap of {pid}"));
            if how == "tracing" {
                run(&mut home.client(&["attach", &pid])).success();
            }
            target.send("hog");
            daemon.wait_for_stderr(&format!("stopped {how} {pid}"));
            let is_its =
                |path: &std::path::PathBuf| text(path).ends_with(&format!("-{pid}.oom.json"));
            let saved = show(&wait_for("its report", || home.saved().into_iter().find(is_its)));
            let live = run(&mut home.client(&["report", &pid, "--format", "json"])).success();
            for report in [saved, Report::parse(&live.stdout)] {
                let types = report.process()["heap"]["types"].as_array().unwrap();
                assert!(types.iter().any(|it| it["live_objects"] == 777), "{types:?}");
            }
        }
    });
}

#[test]
fn a_pod_and_its_container_have_the_names_that_the_kubelet_gives_their_logs() {
    in_pid_namespace(|| {
        let (pod, container) = ("0f3c9a52-7d1e-4b6a-9c08-5e2d41b7a6f3", "cd34".repeat(16));
        let cgroup = Cgroup::new(&format!("pod{pod}:cri-containerd:{container}"), 1 << 30);
        let target = Child::ready(&mut cgroup.enclose(&service().command()));
        // The namespace has mounts of its own.
        run(Command::new("mount").args(["-t", "tmpfs", "tmpfs", "/var/log"])).success();
        fs::create_dir("/var/log/containers").unwrap();
        fs::write(format!("/var/log/containers/web-7d9c_shop_api-v2-{container}.log"), "").unwrap();
        let daemon = Daemon::start(&["--interval", "100ms"]);
        let names =
            ["pod_name=\"web-7d9c\"", "pod_namespace=\"shop\"", "container_name=\"api-v2\""];
        let label = pid_label(&target);
        let labels = [&names[..], &[&label]].concat();
        wait_until("the names", || {
            series(&daemon.get("/metrics"), "memleak_container_info", &labels) == [1.0]
        });
    });
}
