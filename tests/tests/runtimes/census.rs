//! What a census says of a runtime's own memory, against that runtime's own tools.

use std::process::Command;

use memleak_tests::{Child, Process, Program, memleak, programs_dir, run, tool};
use regex::Regex;
use serde_json::Value;

use crate::{class, heap};

fn hoard(options: &str) -> Child {
    let mut java = Program::new("runtimes/Hoard.java").command();
    Child::ready(java.env("JDK_JAVA_OPTIONS", format!("-Xmx512m {options}")))
}

fn jcmd(target: &Child, command: &str) -> String {
    run(Command::new(tool("jcmd")).arg(target.pid().to_string()).arg(command)).success().stdout
}

#[track_caller]
fn assert_within(share: f64, found: f64, expected: f64, what: &str) {
    assert!((found - expected).abs() <= share * expected, "{what}: {found}, not {expected}");
}

fn area<'a>(categories: &'a Value, name: &str) -> &'a Value {
    categories.as_array().unwrap().iter().find(|it| it["category"] == name).expect("a category")
}

#[track_caller]
fn check_holders(process: &Process, expected: &[(&str, u64, &str)]) {
    for &(name, count, path) in expected {
        let class = class(process, name);
        assert_within(0.001, class["live_objects"].as_f64().unwrap(), count as f64, name);
        assert_eq!(class["held_by"][0]["path"], path, "{class}");
    }
    let types = process["heap"]["types"].as_array().unwrap().iter();
    let garbage =
        types.filter(|it| it["name"].as_str().is_some_and(|name| name.ends_with("Garbage")));
    assert!(garbage.map(|it| it["live_objects"].as_u64().unwrap()).sum::<u64>() < 10);
}

#[test]
fn java_counts_are_the_histograms_before_any_collection() {
    for options in ["-XX:+UseG1GC", "-XX:+UseSerialGC", "-XX:+UseG1GC -XX:-UseCompressedOops"] {
        let target = hoard(options);
        let process = heap(&target, &[]);
        let holders = [
            ("Hoard$InMap", 100_000, "Hoard.MAP[...]"),
            ("Hoard$InField", 5000, "Hoard.SHOP.orders[...]"),
            ("Hoard$Link", 5000, "Hoard.chain.next"),
            ("Hoard$InSoft", 5000, "<soft references>"),
            ("Hoard$InLocal", 5000, "<local variables>"),
        ];
        check_holders(&process, &holders);
        let histogram = jcmd(&target, "GC.class_histogram");
        let rows = histogram.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        let rows = rows
            .filter(|row| row.len() > 3 && row[1].parse().is_ok_and(|count: u64| count >= 5000));
        let mut checked = 0;
        for row in rows.filter(|row| row[3] == "[B" || !row[3].starts_with('[')) {
            let class = class(&process, if row[3] == "[B" { "byte[]" } else { row[3] });
            // The arrays that only the VM's archive holds come to a quarter of a megabyte.
            let for_bytes = if row[3] == "[B" { 0.12 } else { 0.05 };
            for (name, own, share) in
                [("live_objects", row[1], 0.05), ("live_bytes", row[2], for_bytes)]
            {
                assert_within(share, class[name].as_f64().unwrap(), own.parse().unwrap(), row[3]);
            }
            checked += 1;
        }
        assert!(checked >= 10, "{histogram}");
    }
}

#[test]
fn java_categories_are_those_of_native_memory_tracking() {
    let target = hoard("-XX:+UseG1GC -XX:NativeMemoryTracking=summary");
    // The first command loads classes of its own.
    let [_, tracked] = [(); 2].map(|()| jcmd(&target, "VM.native_memory"));
    let process = heap(&target, &[]);
    // `inner` is the line of a category that has what was mapped for it, apart from malloc's.
    let figures = |title: &str, inner: &str| {
        let pattern = format!(r"(?s)- +{title} \({inner}reserved=(\d+)KB, committed=(\d+)KB");
        let found = Regex::new(&pattern).unwrap().captures(&tracked);
        [1, 2].map(|nth| found.as_ref().map_or(0.0, |it| 1024.0 * it[nth].parse::<f64>().unwrap()))
    };
    let [classes, others] = ["Class", "Metaspace"].map(|title| figures(title, ".*?mmap: "));
    for (name, expected) in [
        ("heap", figures("Java Heap", "")),
        ("metaspace", [classes[0] + others[0], classes[1] + others[1]]),
        ("code_cache", figures("Code", ".*?mmap: ")),
        ("threads", figures("Thread", ".*?stack: ")),
        ("collector", figures("GC", ".*?mmap: ")),
        ("buffers", figures("Other", "")),
    ] {
        let area = area(&process["heap"]["runtime"]["categories"], name);
        for (figure, expected) in ["reserved_bytes", "committed_bytes"].into_iter().zip(expected) {
            let share = if name == "threads" { 0.25 } else { 0.1 };
            assert_within(
                share,
                area[figure].as_f64().unwrap(),
                expected,
                &format!("{figure} of {name}"),
            );
        }
    }
}

#[test]
fn java_categories_are_in_a_map_and_in_a_diff() {
    let (mut target, folder) = (hoard(""), tempfile::tempdir().unwrap());
    let pid = target.pid().to_string();
    let [old, new] = ["old.json", "new.json"].map(|name| folder.path().join(name));
    assert!(run(&mut memleak(&["map", &pid])).success().stdout.contains("\ndirect buffers "));
    run(memleak(&["map", &pid, "--format=json", "--output"]).arg(&old)).success();
    target.ask("more");
    run(memleak(&["heap", &pid, "--format=json", "--output"]).arg(&new)).success();
    let diff = run(memleak(&["diff", "--format=json"]).args([&old, &new])).success().stdout;
    let changes =
        &serde_json::from_str::<Value>(&diff).unwrap()["processes"][0]["runtime_categories"];
    assert_eq!(area(changes, "buffers")["committed_bytes_change"], 10_000_000, "{changes}");
    let text = run(memleak(&["diff"]).args([&old, &new])).success().stdout;
    assert!(Regex::new(r"direct buffers +\+9.5 MiB").unwrap().is_match(&text), "{text}");
}

#[test]
fn java_under_another_collector_is_not_called_stable() {
    let process = heap(&hoard("-XX:+UseParallelGC"), &["--duration=5s"]);
    assert!(process.warnings.concat().contains("the Parallel collector is not understood"));
    assert_eq!(process["verdict"], "unknown");
    assert!(
        process["reason"]
            .as_str()
            .unwrap()
            .ends_with(&format!("jcmd {} GC.class_histogram", process.pid))
    );
    assert!(
        area(&process["heap"]["runtime"]["categories"], "heap")["resident_bytes"].as_u64()
            > Some(5 << 20)
    );
}

#[test]
fn go_without_a_profile_says_which_memory_grows_and_what_to_run() {
    let process = heap(&Program::new("runtimes/unprofiled.go").start(), &["--duration=15s"]);
    assert_eq!(
        (&process["verdict"], &process["cause"]),
        (&"suspect".into(), &"runtime_heap".into())
    );
    let headline = process["reason"].as_str().unwrap();
    assert!(
        headline.contains("in Go's own heap") && headline.contains("go tool pprof"),
        "{headline}"
    );
    assert!(process.warnings.concat().contains("net/http/pprof"));
}

#[test]
fn node_counts_are_near_what_a_collection_keeps() {
    let mut node = Command::new(tool("node"));
    let mut target =
        Child::ready(node.arg("--expose-gc").arg(programs_dir().join("runtimes/hoard.js")));
    let process = heap(&target, &[]);
    check_holders(
        &process,
        &[
            ("InMap", 200_000, "sessions[...]"),
            ("InClosure", 5000, "seen[...]"),
            ("InListener", 5000, "listeners[...]"),
        ],
    );
    let heap = &process["heap"];
    let buffers =
        area(&heap["runtime"]["categories"], "buffers")["reserved_bytes"].as_f64().unwrap();
    assert_within(0.02, buffers, 1e7, "buffers");
    let own = heap["allocators"].as_array().unwrap().iter().find(|it| it["name"] == "v8").unwrap();
    assert_within(
        0.1,
        own["used_bytes"].as_f64().unwrap(),
        target.ask_number("used") as f64,
        "the heap",
    );
}
