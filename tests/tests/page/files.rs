//! A saved diff, and the size of a saved page.

use memleak_tests::{Program, Trace, memleak, run};
use serde_json::{Value, json};

use crate::{
    browser::Browser,
    saved::{MARKUP, process, site},
};

#[test]
fn a_saved_diff_says_which_leaks_are_new_remain_and_are_gone() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, started_at: u32, seconds: u32, sites: &[Value]| {
        let mut process = process(1, "server", sites.to_vec());
        (process["started_at"], process["duration_seconds"]) = (json!(started_at), json!(seconds));
        let path = folder.path().join(name);
        std::fs::write(&path, json!({"schema": 1, "processes": [process]}).to_string()).unwrap();
        path
    };
    let leak = |id, rate, name| site("leaking", id, rate, &["operator new", name, "main"]);
    let old =
        write("old.json", 1000, 600, &[leak(9000, 512.0, "stays"), leak(8000, 64.0, "mended")]);
    let mut slower = leak(9000, 256.0, "stays");
    slower["live_bytes"] = json!(900);
    let sites = [slower, leak(700, 2048.0, MARKUP)];
    let page = |new| {
        let page = folder.path().join("page.html");
        run(memleak(&["diff", "--output"]).arg(&page).arg(&old).arg(new)).success();
        format!("file://{}", page.display())
    };
    let mut browser = Browser::open(&page(write("new.json", 2000, 60, &sites)));
    browser.see("h1", "1 leak is new, 1 remains, 1 is gone");
    assert!(browser.see(".finding", MARKUP).starts_with("new"));
    assert!(
        browser.see(".finding", "Old: 512\u{a0}B/s. New: 256\u{a0}B/s.").starts_with("remains")
    );
    assert!(browser.see(".finding", "mended").starts_with("gone"));
    assert!(browser.see("#sites tbody tr", "stays").ends_with("512\u{a0}B/s\t256\u{a0}B/s"));
    browser.click(".finding button", "stays");
    browser.see("#site .caller", "stays");
    assert_eq!(browser.eval("document.images.length"), 0);

    browser.go(&page(write("short.json", 2000, 1, &sites[..1])));
    browser.see("h1", "1 leak remains, 1 could not be judged");
}

#[test]
fn a_saved_page_holds_the_whole_report_in_a_tenth_of_its_size() {
    let mut target = Program::new("ui/branches.c").start();
    let mut trace = Trace::attach(target.pid(), &["--exact", "--interval=100ms"]);
    (0..8).for_each(|_| assert_eq!(target.ask("allocate"), "ok"));
    trace.child.signal(libc::SIGINT);
    trace.child.finish().success();
    let (report, page) = (trace.report_path(), trace.report_path().with_extension("html"));
    run(memleak(&["show", "--output"]).arg(&page).arg(&report)).success();
    let json = run(memleak(&["show", "--format=json"]).arg(&report)).success().stdout;
    let size = page.metadata().unwrap().len() as usize;
    assert!(size * 10 < json.len(), "{size} bytes for {}", json.len());

    let mut browser = Browser::open(&format!("file://{}", page.display()));
    browser.see("#sites .pager", "of 1,834");
    let unpack = include_str!("../../../memleak-daemon/src/report/html/script/unpack.js");
    let is_whole = format!(
        "{}; unpack(JSON.parse(document.getElementById('report').textContent))\
         .then(it => JSON.stringify(it) === JSON.stringify(JSON.parse({})))",
        unpack.replace("export ", ""),
        json!(json)
    );
    assert_eq!(browser.eval(&is_whole), true);
}
