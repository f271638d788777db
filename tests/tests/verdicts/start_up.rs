//! A command that does nothing but start up grows for all of its life, and is no leak.

use std::process::Command;

use memleak_tests::Trace;

#[test]
fn real_programs_that_only_start_up_are_not_leaking() {
    let imports = "import os, asyncio, decimal, email.mime.text, http.server, unittest, xml.dom.minidom; os._exit(0)";
    let commands: [&[&str]; 3] = [
        &["/usr/bin/python3", "-c", imports],
        &["java", "-Xshare:off", "--version"],
        &["gdb", "-nx", "-batch"],
    ];
    for words in commands {
        let report = Trace::launch(&[], Command::new(words[0]).args(&words[1..])).finish();
        for process in &report.processes {
            assert_ne!(process["verdict"], "leaking", "{}", process.summary());
        }
        assert!(report.processes[0].live_bytes > 100_000, "{}", report.processes[0].summary());
    }
}
