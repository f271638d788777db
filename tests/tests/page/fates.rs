//! The served page, as its processes and its daemon come to an end.

use memleak_tests::{Cgroup, Child, in_pid_namespace, memleak, port_of};

use crate::{
    browser::Browser,
    served::{QUICK, leaker, trace},
};

/// Waits for the page to speak of the process as gone, and checks that no part of it says otherwise.
#[track_caller]
fn assert_gone(browser: &mut Browser, name: &str, fate: &str) {
    let card = browser.see(".finding", &format!("{name} {fate} at 2"));
    assert!(card.contains("was leaking") && card.contains("It grew by"), "{card}");
    assert!(card.contains(" ago") && !card.contains("memleak "), "{card}");
    assert!(browser.see("#processes tbody tr", name).contains(fate));
    browser.click("#processes tbody tr", name);
    browser.see("#process .notice", &format!("It {fate} at 2"));
    browser.see("#sites", "take_order");
    assert_eq!(browser.count("#process-card .command, #counted .command, #traced .command"), 0);
    assert!(!browser.see("#memory", "Resident").contains("at this rate"));
    assert!(!browser.see("#findings", "").contains(&format!("At this rate {name}")));
}

#[test]
fn an_exit_and_a_crash_are_in_the_past_and_rank_below_a_process_that_runs() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let [mut quitter, mut crasher, mut stayer] =
            ["quitter", "crasher", "stayer"].map(|name| leaker(&folder, name));
        let (_daemon, mut browser) = trace(&[&quitter, &crasher, &stayer]);
        browser.see("h1", "3 processes are leaking");

        quitter.send("exit 7");
        assert_gone(&mut browser, "quitter", "exited with status 7");
        crasher.send("crash");
        assert_gone(&mut browser, "crasher", "crashed (SIGSEGV)");
        browser.see("h1", &format!("stayer ({}) is leaking in take_order", stayer.pid()));
        browser.see("#processes tbody tr:first-child", "stayer");
        browser.see(".finding:first-child", "stayer");

        stayer.send("exit 0");
        assert_gone(&mut browser, "stayer", "exited");
    });
}

#[test]
fn after_an_exec_the_leak_stays_with_the_old_program() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let mut target = leaker(&folder, "starter");
        let pid = target.pid().to_string();
        let (daemon, mut browser) = trace(&[&target]);
        browser.see("h1", "is leaking");
        // So that the new program is only watched, and both are listed.
        daemon.client(&["detach", &pid]);
        target.send("exec");
        assert_gone(&mut browser, "starter", "ran another program");

        browser.search("processes", &format!("cat {pid}"));
        browser.click("#processes tbody tr", &format!("cat {pid}"));
        browser.see("#process h2", &format!("cat ({pid})"));
        assert!(!browser.see("#processes tr[aria-current=true]", "cat").contains("leaking"));
        assert!(!browser.shows("#sites"));
    });
}

#[test]
fn when_a_trace_goes_on_through_an_exec_the_old_report_is_offered() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let mut target = leaker(&folder, "starter");
        let pid = target.pid();
        let (_daemon, mut browser) = trace(&[&target]);
        browser.see("h1", "is leaking");
        browser.requests_may_fail = true;
        target.send("exec");
        browser.see("#absent", &format!("starter ({pid}) ran another program at 2"));
        browser.click("#absent button", &format!("Show cat ({pid}) as it is now"));
        browser.see("#process", "being traced");
        assert!(!browser.see("main", "").contains("take_order"));

        browser.eval("history.back()");
        browser.click("#absent button", "Open its saved report");
        browser.see("h1", &format!("starter ({pid}) was leaking in take_order"));
    });
}

#[test]
fn an_oom_kill_is_said_with_its_time_and_no_time_to_the_limit() {
    in_pid_namespace(|| {
        let (folder, cgroup) = (tempfile::tempdir().unwrap(), Cgroup::new("page", 96 << 20));
        let mut target = leaker(&folder, "glutton");
        cgroup.add(&target);
        let (_daemon, mut browser) = trace(&[&target]);
        browser.see("h1", "is leaking");
        browser.see("#findings > p", "At this rate glutton reaches its memory limit in");
        target.send("hog");
        browser.see("#findings > p", "was killed for lack of memory at 2");
        assert_gone(&mut browser, "glutton", "was killed for lack of memory");
    });
}

#[test]
fn after_a_restart_the_chosen_process_is_not_swapped_and_its_report_is_offered() {
    in_pid_namespace(|| {
        let folder = tempfile::tempdir().unwrap();
        let [mut chosen, other] = ["chosen", "other"].map(|name| leaker(&folder, name));
        let name = format!("chosen ({})", chosen.pid());
        let start = |port: u16, traced: &Child| {
            let mut command = memleak(&["daemon", "--pid", &traced.pid().to_string()]);
            command.args(QUICK).arg(format!("--web.listen-address=127.0.0.1:{port}"));
            command.arg("--socket").arg(folder.path().join("socket"));
            Child::spawn(command.arg("--state-dir").arg(folder.path().join("state")))
        };
        let mut daemon = start(0, &chosen);
        let port = port_of(&mut daemon);
        // Nothing is clicked: the process that the page chose by itself must stay as well.
        let mut browser = Browser::open(&format!("http://127.0.0.1:{port}/"));
        browser.see("h1", &format!("{name} is leaking"));
        let address = browser.address();

        browser.requests_may_fail = true;
        daemon.signal(libc::SIGTERM);
        daemon.finish().success();
        browser.see("#trouble", "does not answer");
        assert!(!browser.see("#status", "").contains("Live"));
        let _daemon = start(port, &other);
        browser.see("#absent", "The daemon restarted at 2");
        browser.see("#absent button", &format!("Show {name} as it is now"));
        assert!(!browser.shows("#process"));
        chosen.finish();

        browser.go("about:blank");
        browser.go(&address);
        assert!(browser.see("#absent", "The daemon restarted").contains(&name));
        browser.click("#absent button", "Open its saved report");
        browser.see("h1", &format!("{name} was leaking in take_order"));
        browser.see("#status", "Saved report of 2");
        assert_eq!(browser.count(".command"), 0);

        browser.click("#absent button", "Back to the live page");
        browser.see("#status", "Live");
        browser.see("#process h2", "other");
        browser.click("#reports tbody tr", "chosen");
        browser.see("#process h2", &name);
        browser.eval("location.hash = 'saved=none.json'");
        browser.see("#absent", "The daemon has no saved report none.json");
    });
}
