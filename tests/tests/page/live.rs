//! The served page's freshness, and its advice.

use std::process::Command;

use memleak_tests::{Daemon, in_pid_namespace, memleak_path, run};

use crate::{
    browser::Browser,
    served::{QUICK, leaker, trace},
};

/// Runs, as it is written, the command that the page gives.
#[track_caller]
fn obey(browser: &mut Browser, within: &str, verb: &str) -> String {
    let command = browser.see(&format!("{within} .command"), &format!("memleak {verb} "));
    let line = format!(r#"sudo() {{ shift; "$0" "$@"; }}; {command}"#);
    run(Command::new("sh").args(["-c", &line]).arg(memleak_path())).success().stdout
}

#[test]
fn every_command_that_the_page_advises_works() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let target = leaker(&folder, "shop");
        let pid = target.pid().to_string();
        let daemon = Daemon::start(&QUICK);
        let mut browser = Browser::open(&format!("http://{}/#process={pid}", daemon.address));
        obey(&mut browser, "#process", "attach");
        browser.see(".finding", "Not scanned, so its holder is not known");

        daemon.client(&["detach", &pid]);
        browser.see("#process", "detached");
        let answer = obey(&mut browser, ".finding", "heap");
        assert!(answer.contains("orders"), "{answer}");

        daemon.client(&["attach", &pid]);
        browser.click("#absent button", "as it is now");
        obey(&mut browser, "#site", "scan");
        let card = browser.see(".finding", "Held by the global orders");
        assert!(card.contains("Scanned ") && card.contains(" ago"), "{card}");

        browser.eval(&format!("location.hash = 'process={}'", daemon.child.pid()));
        browser.see("#process", "watched without probes");
        assert_eq!(browser.count("#process .command"), 0);
    });
}

#[test]
fn each_process_has_its_own_line_and_holder_whichever_is_chosen() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let targets = ["first", "second"].map(|name| leaker(&folder, name));
        let (daemon, mut browser) = trace(&[&targets[0], &targets[1]]);
        browser.see("h1", "2 processes are leaking");
        browser.click("#processes tbody tr", "first");
        daemon.client(&["scan", &targets[1].pid().to_string()]);
        let second = browser.see(".finding", "Held by the global orders");
        for words in ["in second", "mortal.c:15", "It grows by", "Scanned"] {
            assert!(second.contains(words), "{second}");
        }
        assert!(browser.see(".finding", "in first").contains("Not scanned"));
        browser.search("processes", "take_order orders traced");
        browser.see("#processes tbody tr:only-child", "second");
    });
}

#[test]
fn a_page_that_is_not_fresh_does_not_say_live() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let target = leaker(&folder, "shop");
        let (mut daemon, mut browser) = trace(&[&target]);
        browser.see("#status", "Live");
        browser.eval("getSelection().selectAllChildren(document.querySelector('h1'))");
        assert!(!browser.see("#status", "text is selected").contains("Live"));
        assert_eq!(browser.eval("getSelection().isCollapsed"), false);
        browser.eval("getSelection().empty()");
        browser.see("#status", "Live");

        browser.requests_may_fail = true;
        daemon.child.signal(libc::SIGSTOP);
        assert!(!browser.see("#status", "Waiting for the daemon").contains("Live"));
        daemon.child.signal(libc::SIGCONT);
        browser.see("#status", "Live");
        browser.click("#pause", "");
        browser.see("#status", "Paused");
    });
}
