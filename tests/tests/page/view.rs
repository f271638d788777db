//! The address, searching, and a narrow screen.

use serde_json::json;
use tempfile::TempDir;

use crate::{
    browser::Browser,
    saved::{process, save, site},
};

fn two_processes(folder: &TempDir) -> String {
    let one =
        |n| site("stable", n, 0.0, &[&format!("leaf_{n}"), &format!("branch_{}", n % 2), "main"]);
    let mut sites = Vec::from_iter((100..200).map(one));
    sites[7]["kind"] = json!("mmap");
    sites[8]["held_by"] = json!([{"root": "plugins", "root_kind": "global", "bytes": 108}]);
    let leaker = vec![site("leaking", 3000, 512.0, &["accept_client", "main"])];
    let mut both = [process(1, "server", leaker), process(2, "worker", sites)];
    both.iter_mut().for_each(|it| it["started_at"] = json!(1_800_000_000.25));
    save(folder, &both)
}

#[test]
fn the_address_holds_the_whole_view_in_a_new_tab_and_in_an_open_one() {
    let folder = tempfile::tempdir().unwrap();
    let url = two_processes(&folder);
    let mut browser = Browser::open(&url);
    browser.search("processes", "work");
    browser.click("#processes tbody tr", "worker");
    browser.search("sites", "branch_1");
    browser.click("#sites th button", "Live");
    browser.click("#sites .pager button", "Next");
    browser.click("#sites tbody tr", "leaf_161");
    browser.click(".flames button", "branch_1");
    let view = |browser: &mut Browser| {
        browser.see("#site h2", "leaf_161");
        browser.eval(
            "[[...document.querySelectorAll('input')].map(e => e.value), \
             ...['processes', 'sites', 'site'].map(id => document.getElementById(id).innerText), \
             document.querySelector('.flames').innerText]",
        )
    };
    let (address, seen) = (browser.address(), view(&mut browser));
    assert!(seen[2].as_str().unwrap().contains("16–30 of 50"), "{seen}");
    assert!(!seen[4].as_str().unwrap().contains("branch_0"), "{seen}");

    browser.go(&format!("{url}#"));
    browser.see("#site h2", "accept_client");
    browser.go(&address);
    assert_eq!(view(&mut browser), seen);
    assert_eq!(browser.requests.len(), 1, "it was not loaded again");
    assert_eq!(view(&mut Browser::open(&address)), seen);

    // Another program has had that PID.
    browser.go(&address.replace("started=1800000000.250", "started=1700000000.000"));
    browser.see("#absent", "worker (2) is not in this report");
    assert!(!browser.shows("#process"));
    browser.go(&format!("{url}#site=gone&sites.page=-x&sites.sort=%00&zoom=none"));
    browser.see("#absent", "This report has no site gone");
}

#[test]
fn the_first_click_on_a_site_keeps_the_search_and_the_sort() {
    let folder = tempfile::tempdir().unwrap();
    let sites = (100..130).map(|n| site("stable", n, 0.0, &[&format!("leaf_{n}"), "main"]));
    let mut browser = Browser::open(&save(&folder, &[process(1, "server", sites.collect())]));
    browser.search("sites", "leaf_11");
    browser.click("#sites th button", "Function");
    let before = browser.see("#sites th[aria-sort]", "Function") + &browser.see("#sites", "");
    browser.click("#sites tbody tr", "leaf_113");
    browser.see("#site h2", "leaf_113");
    assert_eq!(browser.see("#sites th[aria-sort]", "") + &browser.see("#sites", ""), before);
    assert_eq!(browser.count("#sites tbody tr"), 10);
}

#[test]
fn a_row_is_found_by_the_words_on_the_screen() {
    let folder = tempfile::tempdir().unwrap();
    let mut browser = Browser::open(&(two_processes(&folder) + "#process=2"));
    let row = browser.see("#sites tbody tr", "leaf_190").replace(['\n', '\t', '\u{a0}'], " ");
    for (words, found) in
        [("MMAP", "leaf_107"), ("the global plugins", "leaf_108"), (&row, "leaf_190")]
    {
        browser.search("sites", words);
        browser.see("#sites tbody tr:only-child", found);
    }
    for words in ["leaking", "512 B/s", "accept_client app.c:88"] {
        browser.search("processes", words);
        browser.see("#processes tbody tr:only-child", "server");
    }
}

#[test]
fn a_card_keeps_its_line_at_390_pixels() {
    let folder = tempfile::tempdir().unwrap();
    let name = "shop::checkout::Basket<shop::Item>::remember_abandoned_item".repeat(4);
    let one = |pid| process(pid, "server", vec![site("leaking", 3000, 512.0, &[&name, "main"])]);
    let mut browser = Browser::open(&save(&folder, &[one(1), one(2)]));
    browser.resize(390, 800);
    browser.see(".finding .head span", "app.c:88");
    let ends_are_on_top = "(e => (box => [box.left + 1, box.right - 1].every(x => \
         document.elementFromPoint(x, box.top + box.height / 2) === e))(e.getBoundingClientRect()))\
         ([...document.querySelectorAll('.finding span')].find(e => e.textContent === 'app.c:88'))";
    assert_eq!(browser.eval(ends_are_on_top), true);
    memleak_tests::wait_until("it all to fit", || {
        browser.eval("document.documentElement.scrollWidth <= 390") == true
    });
}
