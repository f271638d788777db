//! `--auto`.

use std::process::Command;

use memleak_tests::{Child, Program, in_pid_namespace};

use crate::support::{Home, auto, is_probed, pid_label, report, series, service};

#[test]
fn finds_the_one_leak_among_200_quiet_processes() {
    in_pid_namespace(|| {
        let (home, quiet) = (Home::new(), Program::new("example/leak.c").build());
        let mut others: Vec<_> =
            (0..200).map(|_| Child::ready(&mut Command::new(&quiet))).collect();
        std::os::unix::fs::symlink(service().build(), home.path("precious")).unwrap();
        others.push(Child::ready(&mut Command::new(home.path("precious"))));
        others[200].ask("drip 8000");
        let mut leaker = service().start();
        leaker.ask("drip 4000");

        let mut daemon = auto(&["--exclude-name", "^precious$"]);
        others[0].ask("leak 100 100000");
        let line = daemon.child.wait_for_stderr(&format!("stopped tracing {}", leaker.pid()));
        assert!(line.contains("leaking") && line.contains("drip_blocks"), "{line}");
        let kept = report(&daemon, leaker.pid());
        assert!(kept.process().sites[0].has("drip_blocks"), "{}", kept.process().summary());

        // The finding outlasts the probes, or no alert could fire.
        let scrape = daemon.get("/metrics");
        let labels = [&pid_label(&leaker), "function=\"drip_blocks\""];
        assert_eq!(series(&scrape, "memleak_site_leaking", &labels), [1.0]);
        let labels = [&pid_label(&leaker), "type=\"4016-byte blocks\""];
        assert_eq!(series(&scrape, "memleak_type_leaking", &labels), [1.0]);
        assert_eq!(series(&scrape, "memleak_traced_processes", &[]), [0.0]);
        assert_eq!(series(&scrape, "memleak_omitted_processes", &[]).len(), 1);
        assert_eq!(series(&scrape, "memleak_threads", &[]).len(), 201);

        assert!(is_probed(&leaker) && !others.iter().any(is_probed));
        let log = daemon.child.stderr();
        assert_eq!(log.matches("counting the heap").count(), 1, "{log}");
        assert!(log.find("counting the heap") < log.find("attached to"), "{log}");
        assert_eq!(daemon.child.stderr().matches("attached to").count(), 1);
    });
}
