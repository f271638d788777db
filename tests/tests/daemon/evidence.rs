//! Saved reports.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, time::Duration};

use memleak_tests::{
    Cgroup, Child, Report, http_get, in_pid_namespace, memleak_path, release, run, wait_until,
};

use crate::support::{Home, listed, series, service, show, text};

#[test]
fn an_oom_kill_leaves_a_symbolized_report() {
    let cgroup = Cgroup::new("oom", 48 << 20);
    let (home, mut target) = (Home::new(), service().start());
    cgroup.add(&target);
    let (mut daemon, port) = home.start(&["--pid", &target.pid().to_string()]);
    target.send("hog");
    daemon.wait_for_stderr(&format!("stopped tracing {}", target.pid()));

    let [path] = &home.saved()[..] else { panic!("{:?}", home.saved()) };
    assert!(text(path).ends_with(".oom.json"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let saved = show(path);
    assert_eq!(saved.process().ended.as_deref(), Some("oom"));
    assert_eq!(saved.process().site("hog_memory").frames[0].file.iter().count(), 1);
    let scrape = http_get(port, "/metrics").text();
    assert_eq!(series(&scrape, "memleak_traces_ended_total", &["oom"]), [1.0]);
    assert_eq!(listed(port, target.pid())["running"], false);
}

#[test]
fn every_report_opens_after_kills_at_random_moments() {
    let (home, mut target) = (Home::new(), service().start());
    let config = home.write("memleak.toml", "interval = '10ms'\nstate.save_interval = '10ms'\n");
    let (pid, mut random) = (target.pid().to_string(), fastrand::Rng::with_seed(5));
    for round in 0..8 {
        let _killed_on_drop = home.start(&["--config", &config, "--pid", &pid, "--exact"]);
        target.ask("sites 50");
        wait_until("a new report", || home.saved().len() > round);
        std::thread::sleep(Duration::from_millis(random.u64(..250)));
    }
    for path in home.saved() {
        assert_eq!(show(&path).process().pid, target.pid());
    }
    assert_eq!(target.ask("leak 1 1"), "ok");
}

#[test]
fn a_restarted_daemon_resumes_what_it_was_asked_and_marks_the_gap() {
    let (home, mut asked, selected) = (Home::new(), service().start(), service().start());
    let pid = asked.pid().to_string();
    let (mut daemon, _) = home.start(&["--pid", &selected.pid().to_string()]);
    run(&mut home.client(&["attach", &pid, "--exact", "--depth", "9"])).success();
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        asked.ask("leak 10 100");
        daemon.signal(signal);
        assert_eq!(daemon.finish().status.success(), signal == libc::SIGTERM);
        let port;
        (daemon, port) = home.start(&[]);
        daemon.wait_for_stderr(&format!("attached to {pid}"));
        let resumed = Report::parse(&http_get(port, "/api/v1/report").text());
        assert_eq!((resumed.process().pid, &*resumed.process().mode), (asked.pid(), "exact"));
        let gap = resumed.process().warnings.iter().find(|warning| warning.contains("gap"));
        let name = gap.unwrap().rsplit(' ').next().unwrap();
        if signal == libc::SIGTERM {
            assert_eq!(show(&home.path("state").join(name)).process().live_bytes, 1000);
        }
    }
}

#[test]
fn a_full_disk_is_reported_and_tracing_goes_on() {
    // For its mount namespace.
    in_pid_namespace(|| {
        let (home, mut target) = (Home::new(), service().start());
        let state = home.path("state");
        fs::create_dir(&state).unwrap();
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=256k", "none"]).arg(&state))
            .success();
        fs::write(state.join("filler"), vec![1; 1 << 20]).unwrap_err();
        let pid = target.pid().to_string();
        let (mut daemon, port) = home.start(&["--pid", &pid, "--exact", "--interval", "100ms"]);
        daemon.wait_for_stderr("No space left on device");
        assert!(run(&mut home.client(&["list"])).success().stderr.contains("cannot save reports"));
        target.ask("leak 10 100");
        wait_until("the leak and the trouble in one scrape", || {
            let scrape = http_get(port, "/metrics").text();
            series(&scrape, "memleak_outstanding_bytes", &["heap"]) == [1000.0]
                && series(&scrape, "memleak_state_writable", &[]) == [0.0]
        });

        fs::remove_file(state.join("filler")).unwrap();
        daemon.wait_for_stderr("saving reports in");
        assert_eq!(show(&home.saved()[0]).process().live_bytes, 1000);
        run(Command::new("umount").arg("--lazy").arg(&state)).success();
    });
}

#[test]
fn an_unsaved_last_report_is_tried_again_at_shutdown() {
    let (home, mut target) = (Home::new(), service().start());
    let pid = target.pid().to_string();
    let (mut daemon, _) = home.start(&["--pid", &pid, "--exact"]);
    target.ask("leak 10 100");
    fs::rename(home.path("state"), home.path("away")).unwrap();
    run(&mut home.client(&["detach", &pid])).success();
    daemon.wait_for_stderr("cannot save reports");
    fs::rename(home.path("away"), home.path("state")).unwrap();
    daemon.signal(libc::SIGTERM);
    assert!(!daemon.finish().success().stderr.contains("is lost"));
    let saved = show(home.saved().last().expect("a saved report"));
    assert_eq!((saved.process().live_bytes, saved.process().ended.is_some()), (1000, true));
}

#[test]
fn no_unsaved_report_is_dropped_in_silence() {
    // One more than stay in memory.
    let (home, targets) = (Home::new(), [(); 33].map(|()| service().start()));
    let pids = targets.each_ref().map(|target| target.pid().to_string());
    let (mut daemon, _) = home.start(&["--pid", &pids.join(",")]);
    fs::rename(home.path("state"), home.path("away")).unwrap();
    let lost = |pid| format!("the last report of {pid} is lost");
    for pid in &pids {
        run(&mut home.client(&["detach", pid])).success();
    }
    daemon.wait_for_stderr(&lost(&pids[0]));
    run(&mut home.client(&["attach", &pids[1]])).success();
    daemon.wait_for_stderr(&lost(&pids[1]));
    daemon.signal(libc::SIGTERM);
    let log = daemon.finish().success().stderr;
    assert!(pids.iter().all(|pid| log.contains(&lost(pid))), "{log}");
}

#[test]
fn show_is_not_killed_in_a_cgroup_that_is_too_small() {
    let (cgroup, home) = (Cgroup::new("show", 64 << 20), Home::new());
    let points =
        format!(r#"{{"schema":1,"processes":[{{"series_seconds":[{}0]}}]}}"#, "0,".repeat(4 << 20));
    let show = |file: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read go && exec "$0" show "$1""#]).arg(memleak_path()).arg(file);
        let mut shell = Child::spawn(&mut shell);
        cgroup.add(&shell);
        shell.send("go");
        shell.finish()
    };
    assert!(show(&home.write("large.json", &points)).code(1).stderr.contains("not enough memory"));
    assert!(show(text(&release::fixture("scanned.json"))).success().stdout.contains("lose_list"));
}
