//! A service's one answer.

use memleak_tests::{Daemon, servers::Prefork};

use crate::browser::Browser;

#[test]
fn the_served_page_leads_with_the_service_and_its_line() {
    let server = Prefork { life_ms: 5000, ..Prefork::default() }.start();
    let daemon = Daemon::start(&["--tree", &server.pid().to_string()]);
    let mut browser = Browser::open(&format!("http://{}/", daemon.address));
    browser.see("#services h2", "Service prefork: leaking");
    assert!(browser.see("#services li", "audit").contains("prefork.c:"));
    browser.see("#services", "each is replaced after about");
    browser.see("h1", "prefork is leaking in audit");
    // Whatever else grows on this machine has a card too.
    browser.click(".finding button", "audit");
    assert_eq!(browser.count(".finding button[title=audit]"), 1);
    browser.see("#site .stack", "work");
    assert_eq!(browser.errors, [""; 0]);
}
