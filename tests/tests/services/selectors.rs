//! Which processes a service has.

use memleak_tests::{
    Cgroup, Child, Report, Trace, in_pid_namespace, memleak, run, servers::Prefork,
};

const PAIR: Prefork =
    Prefork { workers: 2, life_ms: 0, rate: 100, leaks: 0, size: 200, preload_mib: 0 };

#[test]
fn each_selector_takes_its_own_processes_and_no_others() {
    in_pid_namespace(|| {
        let cgroup = Cgroup::new("web.service", 1 << 30);
        let (inside, outside) = (Child::ready(&mut cgroup.enclose(&PAIR.command())), PAIR.start());
        let unit = cgroup.folder.file_name().unwrap().to_str().unwrap();
        let name = unit.strip_suffix(".service").unwrap();
        let (path, root) = (cgroup.folder.to_str().unwrap(), outside.pid().to_string());
        for (words, name, parent, count) in [
            (["--unit", unit], name, &inside, 3),
            (["--unit", name], name, &inside, 3),
            (["--cgroup", path], name, &inside, 3),
            (["--tree", &root], "prefork", &outside, 3),
            (["--name", "^pref"], "prefork", &inside, 6),
        ] {
            let done = run(memleak(&["heap", "--format", "json"]).args(words)).success();
            let service = Report::parse(&done.stdout).service().clone();
            let pids = service["pids"].as_array().unwrap();
            assert_eq!((service["name"].as_str(), pids.len()), (Some(name), count), "{words:?}");
            assert_eq!(pids[0], parent.pid());
        }
    });
}

#[test]
fn no_match_is_an_error_but_a_timed_trace_waits_for_one() {
    in_pid_namespace(|| {
        for words in [&["heap"][..], &["trace"], &["trace", "--duration", "1s"]] {
            let error = run(memleak(words).args(["--name", "^prefork$"])).code(1).stderr;
            assert!(error.contains("no process matches --name ^prefork$\n"), "{error}");
        }
        run(&mut memleak(&["trace", "--name", "("])).code(2);
        run(&mut memleak(&["trace", "--name", "prefork", "-p", "2"])).code(2);

        let mut trace = Trace::start(|it| _ = it.args(["--name", "^prefork$", "--duration", "1h"]));
        trace.child.wait_for_stderr("no process matches");
        let _server = PAIR.start();
        trace.child.wait_for_stderr("attached to");
        assert_eq!(trace.stop().service()["name"], "prefork");
    });
}

#[test]
fn a_trace_of_a_tree_ends_with_its_last_process() {
    let mut server = PAIR.start();
    let mut trace = Trace::start(|it| _ = it.args(["--tree", &server.pid().to_string()]));
    trace.child.wait_for_stderr("attached to");
    server.finish().success();
    assert_eq!(trace.finish().service()["exited_processes"], 3);
}
