//! A finding names the code that wanted a block, and not the wrapper that fetched it.

use std::process::Command;

use memleak_tests::{Child, Process, Site};

use crate::support::{program, traced};

/// The function that is blamed for the first site that passes a test.
#[track_caller]
fn blamed(process: &Process, test: impl Fn(&Site) -> bool) -> &str {
    let site = process.sites.iter().find(|site| test(site));
    let id = &site.unwrap_or_else(|| panic!("no such site:\n{}", process.summary())).id;
    let mut groups = process["groups"].as_array().unwrap().iter();
    let group = groups.find(|it| it["sites"].as_array().unwrap().iter().any(|it| it == id));
    group.unwrap()["frame"]["function"].as_str().unwrap_or("?")
}

/// By the sizes in `wrappers.cpp`.
fn all_blamed(process: &Process) -> String {
    let names = (101..=111).map(|size| blamed(process, |site| site.live_bytes == size));
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_wrapper_is_known_by_what_its_code_does() {
    let hardened = ["-fno-plt", "-fcf-protection", "-fstack-protector-all", "-fPIC"];
    for flags in [&[][..], &["-O0"], &["-Os", "-fno-omit-frame-pointer", "-no-pie"], &hardened] {
        let process = traced(&mut program("wrappers.cpp").flags(flags).start(), &["run"]);
        assert_eq!(
            all_blamed(&process),
            "first_fetcher second_fetcher first_text second_text third_text make_session enrol \
             enrol enrol sdsl::build_index() Cache::realloc(unsigned long)",
            "{flags:?}"
        );
    }
}

#[test]
fn the_wrappers_of_real_libraries_are_not_blamed() {
    let script = "import ctypes, sys
jq = ctypes.CDLL('libjq.so.1')
print('ready', flush=True)
for line in sys.stdin:
    text = (line.strip() * 70_000).upper()
    jq.jq_init()
    print('ok', flush=True)";
    let mut target = Child::ready(Command::new("/usr/bin/python3").args(["-c", script]));
    let process = traced(&mut target, &["x"]);
    let in_python = |site: &Site| site.live_bytes >= 70_000 && site.has("PyUnicode_New");
    assert_ne!(blamed(&process, in_python), "PyUnicode_New");
    assert_eq!(blamed(&process, |site| site.has("jv_mem_alloc")), "jq_init");
}
