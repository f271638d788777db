//! The page in a real browser, as a saved file and as the daemon serves it.

mod browser;
mod census;
mod fates;
mod files;
mod live;
mod saved;
mod served;
mod service;
mod view;

use browser::Browser;
use memleak_tests::{Daemon, Program, in_pid_namespace};
use saved::{MARKUP, process, save, site};
use serde_json::json;

#[track_caller]
fn zoom_into(browser: &mut Browser, function: &str) {
    let whole = browser.width(".flames", "");
    assert!(browser.width(".flames button", function) < whole / 2.0);
    browser.click(".flames button", function);
    assert_eq!(browser.width(".flames button", function), whole);
}

#[test]
fn the_saved_page_leads_from_a_process_to_a_stack_by_mouse_and_by_keys() {
    let server = vec![
        site("leaking", 3000, 512.0, &["operator new", "accept_client", "serve", "main"]),
        site("stable", 9000, 0.0, &["fill_cache", "main"]),
    ];
    let mut worker = vec![
        site("suspect", 2000, 16.0, &["queue_job", "main"]),
        site("stable", 7000, 0.0, &["load_table", "main"]),
        site("stable", 1000, 0.0, &[MARKUP, "run_plugin", "main"]),
    ];
    worker[2]["held_by"] =
        json!([{"root": "plugins", "root_kind": "global", "bytes": 1000, "via": []}]);
    let mut worker = process(2, MARKUP, worker);
    (worker["mode"], worker["lost_events"]) = (json!("sampled"), json!(17));
    let folder = tempfile::tempdir().unwrap();
    let url = save(&folder, &[worker, process(1, "server", server)]);
    let mut browser = Browser::open(&url);

    browser.see("h1", "server (1) is leaking in accept_client");
    browser.see("#site .caller", "accept_client");
    browser.click("#processes tbody tr", MARKUP);
    browser.see("#process", "Figures are estimates");
    browser.see("#process", "17 events were lost");
    browser.click("#sites tbody tr", MARKUP);
    browser.see("#site .stack", "run_plugin");
    browser.see("#site .holders", "≈1000\u{a0}B held by the global plugins");
    zoom_into(&mut browser, "run_plugin");
    browser.see(".flames button", MARKUP);
    browser.press("Escape");
    browser.click("#flame button", "Growth");
    assert!(!browser.see(".flames", "queue_job").contains("load_table"));

    // Past the search and the six headings to the rows.
    for key in ["/", "Tab", "Tab", "Tab", "Tab", "Enter"] {
        browser.press(key);
    }
    browser.see("#sites tbody tr:first-child", "load_table");
    for key in ["Tab", "Tab", "Tab", "Home", "ArrowDown"] {
        browser.press(key);
    }
    browser.see("#site h2", "queue_job");

    assert_eq!(browser.eval("document.images.length"), 0);
    assert_eq!(browser.requests, [url]);
}

#[test]
fn ten_thousand_sites_are_paged_and_searched_and_none_is_not_no_leak() {
    let folder = tempfile::tempdir().unwrap();
    let one =
        |n| site("stable", n, 0.0, &[&format!("leaf_{n}"), &format!("branch_{}", n % 20), "main"]);
    let url = save(&folder, &[process(1, "large", (1..=10_000).map(one).collect())]);
    let mut browser = Browser::open(&url);
    browser.see("#sites .pager", "1–15 of 10,000");
    zoom_into(&mut browser, "branch_7");
    assert!(browser.eval("document.querySelectorAll('*').length").as_u64().unwrap() < 5000);
    for key in "/leaf_4321".chars() {
        browser.press(&key.to_string());
    }
    browser.see("#sites tbody tr:only-child", "leaf_4321");

    browser.go(&save(&folder, &[process(1, "idle", vec![])]));
    assert!(
        browser.see("#findings", "No allocations were seen").contains("says nothing about leaks")
    );
    browser.go(&save(&folder, &[]));
    browser.see("h1", "This report holds no processes");
}

#[test]
fn samples_of_processor_time_are_the_first_flame_graph() {
    let mut busy = process(1, "busy", vec![site("stable", 9000, 0.0, &["fill_cache", "main"])]);
    busy["cpu"] = json!([(70, "major"), (30, MARKUP)].map(|(samples, function)| {
        json!({"samples": samples, "frames": [{"function": function}, {"function": "main"}]})
    }));
    busy["cpu_sampling"] = json!({"hertz": 100, "lost_samples": 4});
    let folder = tempfile::tempdir().unwrap();
    let mut browser = Browser::open(&save(&folder, &[busy]));
    browser.see("#flame-readout", "~1.00 s");
    browser.see("#flame", "4 more were lost");
    let share = browser.width(".flames button", "major") / browser.width(".flames", "");
    assert!((share - 0.7).abs() < 0.01, "{share}");
    browser.see(".flames button", MARKUP);
    browser.click("#flame button", "Live bytes");
    assert!(!browser.see(".flames", "fill_cache").contains("major"));
}

#[test]
fn the_served_page_follows_the_daemon() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("<img src=x>");
        std::os::unix::fs::symlink(Program::new("ui/two_sites.c").build(), &program).unwrap();
        let mut target = memleak_tests::Child::ready(&mut std::process::Command::new(program));
        let pid = target.pid().to_string();
        let mut daemon = Daemon::start(&["--exact", "--interval", "250ms"]);
        let url = format!("http://{}/", daemon.address);
        let mut browser = Browser::open(&url);
        browser.see("#processes", "only watched");
        for key in "/img".chars() {
            browser.press(&key.to_string());
        }
        browser.click("#processes tbody tr", "<img src=x>");
        browser.see("#process", &format!("memleak attach {pid}"));

        daemon.client(&["attach", &pid]);
        target.ask("allocate");
        browser.click("#sites tbody tr", "copy_name");
        browser.see("#site .stack", "add_user");
        zoom_into(&mut browser, "add_user");
        assert_eq!(browser.eval("document.images.length"), 0);
        assert!(browser.requests.iter().all(|request| request.starts_with(&url)));
        assert_eq!(browser.errors, [""; 0]);

        daemon.child.signal(libc::SIGKILL);
        let trouble = "document.getElementById('trouble').textContent.includes('does not answer')";
        memleak_tests::wait_until("the page to say so", || browser.eval(trouble) == true);
    });
}
