//! Debian's servers, under load.

use memleak_tests::{
    in_pid_namespace,
    servers::{Server, is_the_leak},
    wait_for,
};

use crate::{only_finding, trace};

#[test]
fn gunicorn_with_max_requests_gives_one_finding_in_python() {
    in_pid_namespace(|| {
        let mut server = Server::gunicorn(true);
        // On a crowded machine a life has too few censuses to show holders, which join a leak's parts.
        let (report, text) = wait_for("a trace with one finding, which has its line", || {
            let (report, text) = trace("--name ^gunicorn --duration 40s", 0);
            assert_ne!(report.service()["verdict"], "stable");
            let groups = report.service()["groups"].as_array().unwrap();
            (groups.len() == 1 && groups[0]["frame"]["line"].is_number()).then_some((report, text))
        });
        server.check();
        assert!(is_the_leak(&only_finding(&report)["frame"], "app.py"));
        assert!(text.contains("app.Receipt") && text.contains("app.RECEIPTS[...]"));
        assert!(report.service()["exited_processes"].as_u64() >= Some(3));
    });
}

fn is_not_accused(start: fn() -> Server, name: &str) {
    in_pid_namespace(|| {
        let mut server = start();
        let (report, _) = trace(&format!("--name ^{name}$ --duration 40s --fail-on leaking"), 0);
        server.check();
        let service = report.service();
        assert!(service["verdict"] == "stable" || service["verdict"] == "suspect");
        assert!(service["probed_processes"].as_u64() >= Some(2));
    });
}

#[test]
fn a_healthy_gunicorn_is_not_accused() {
    is_not_accused(|| Server::gunicorn(false), "gunicorn");
}

#[test]
fn nginx_is_not_accused() {
    is_not_accused(Server::nginx, "nginx");
}

#[test]
fn postgresql_is_not_accused() {
    is_not_accused(Server::postgres, "postgres");
}
