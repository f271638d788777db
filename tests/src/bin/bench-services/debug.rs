//! What a scan pays for debug information that it does not use.

use std::{fmt::Write, fs, path::Path, process::Command, time::Instant};

use memleak_tests::{
    Child, Report,
    bench::{Table, median},
    memleak_path, programs_dir, run,
};

/// The structures of one unit, which has a little over 2 MiB of `.debug_info`.
const STRUCTURES: usize = 5000;

fn tool(home: &Path, words: &str) {
    let mut words = words.split_whitespace();
    run(Command::new(words.next().expect("a program")).args(words).current_dir(home)).success();
}

pub fn large_file() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (home, mut text) = (folder.path(), String::new());
    for number in 0..STRUCTURES {
        let fields = String::from_iter((0..32).map(|field| format!("long field{field}; ")));
        let _ = writeln!(text, "struct unused{number} {{ {fields}}};");
    }
    fs::write(home.join("unused.c"), text).expect("a writable folder");
    for name in ["fields/shop.c", "fields/stock.c", "steer.h"] {
        let source = programs_dir().join(name);
        fs::copy(&source, home.join(source.file_name().expect("a name"))).expect("the source");
    }
    tool(home, "gcc -c -g -fno-eliminate-unused-debug-types unused.c");
    tool(home, "gcc -c -g -O2 shop.c stock.c");

    let columns = ["Debug information", "File, MiB", "Seconds", "Peak, MiB", "Path"];
    let table =
        Table::start("`heap --scan`, with a separate debug file in the page cache.", &columns);
    tool(home, "gcc -shared -o unit unused.o");
    let linked = fs::metadata(home.join("unit")).expect("a library").len() - (32 << 10);
    let half = "unused.o ".repeat((525u64 << 20).div_ceil(linked) as usize);
    for (name, unused, option) in [
        ("The program's own", "", ""),
        ("And 1 GiB of other types", &half, ""),
        ("The same, compressed", &half, "--compress-debug-sections"),
    ] {
        tool(home, &format!("gcc -o whole {unused} shop.o {unused} stock.o"));
        tool(home, &format!("objcopy --only-keep-debug {option} whole shop.debug"));
        tool(home, "objcopy --strip-all --add-gnu-debuglink=shop.debug whole shop");
        let target = Child::ready(&mut Command::new(home.join("shop")));
        let scans = [(); 3].map(|()| scan(target.pid()));
        table.row(&[
            name,
            &format!("{:.0}", fs::metadata(home.join("shop.debug")).expect("a file").len() >> 20),
            &format!("{:.2}", median(scans.iter().map(|it| it.0))),
            &format!("{:.0}", median(scans.iter().map(|it| it.1))),
            &format!("`{}`", scans[0].2),
        ]);
    }
}

/// The seconds, the peak of resident memory with mapped files, and the path to the orders.
fn scan(pid: u32) -> (f64, f64, String) {
    let (began, mut command) = (Instant::now(), Command::new("/usr/bin/time"));
    command.arg("--format=%M").arg(memleak_path());
    let done = run(command.args(["heap", &pid.to_string(), "--scan", "--format=json"])).success();
    let (seconds, report) = (began.elapsed().as_secs_f64(), Report::parse(&done.stdout));
    let kib: f64 = done.stderr.lines().last().and_then(|it| it.parse().ok()).expect("a peak");
    let types = report.process()["heap"]["types"].as_array().expect("types");
    let orders = types.iter().find(|it| it["block_bytes"] == 112).expect("the orders");
    (seconds, kib / 1024.0, orders["held_by"][0]["path"].as_str().unwrap_or_default().to_owned())
}
