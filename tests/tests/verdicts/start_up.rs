//! A command that does nothing but start up grows for all of its life, and is no leak.

use std::process::Command;

use memleak_tests::Trace;

#[test]
fn real_programs_that_only_start_up_are_not_leaking() {
    let imports = "import os, asyncio, decimal, email.mime.text, http.server, unittest, xml.dom.minidom; os._exit(0)";
    // As on a busy machine, where one line of the user's runs for seconds.
    let slowly = "import os, time\n\
        for name in 'asyncio decimal email.mime.text http.server unittest xml.dom.minidom logging.config \
        sqlite3 pydoc tarfile zipfile difflib doctest smtplib imaplib xmlrpc.server'.split(): \
        __import__(name); time.sleep(0.1)\n\
        os._exit(0)";
    let commands: [&[&str]; 4] = [
        &["/usr/bin/python3", "-c", imports],
        &["/usr/bin/python3", "-c", slowly],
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
