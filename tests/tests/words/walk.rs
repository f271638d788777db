//! Runs docs/finding-a-leak.md from top to bottom, in one shell.

use std::{fs, path::Path, process::Command};

use memleak_tests::{Child, in_pid_namespace, memleak_path};
use regex::Regex;

const DONE: &str = "@@ the step is done";

/// Each `sh` block, with the `text` blocks that follow it.
fn steps(page: &str) -> Vec<(&str, Vec<&str>)> {
    let mut steps: Vec<(_, Vec<_>)> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push((commands, Vec::new())),
            ("text", output) => steps.last_mut().unwrap().1.push(output),
            (other, _) => panic!("a block of {other:?} would go unchecked"),
        }
    }
    steps
}

/// Without what differs from run to run: measured figures, and so the places where lines wrap.
/// Line numbers, the sizes of types and exit statuses stay.
fn gist(text: &str) -> String {
    let figure = r"[+-]?\d[\d.:-]*\b( (B|[KMG]iB|ms|s|min|h|days)\b)?";
    let figures = Regex::new(&format!(r"(\.c:\d+|\d+-byte|status \d+)|{figure}")).unwrap();
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    let keep = |found: &regex::Captures| found.get(1).map_or("#", |it| it.as_str()).to_owned();
    figures.replace_all(&words, keep).replace(" ± #/s", "")
}

#[test]
fn the_walk_through_prints_what_it_shows() {
    in_pid_namespace(|| {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let page = fs::read_to_string(root.join("docs/finding-a-leak.md")).unwrap();
        let steps = steps(&page);
        assert!(steps.iter().filter(|step| !step.1.is_empty()).count() >= 5);
        let script = String::from_iter(steps.iter().map(|step| format!("{}echo {DONE}\n", step.0)));

        let home = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(memleak_path(), home.path().join("memleak")).unwrap();
        let path = format!("{}:{}", home.path().display(), std::env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(root);
        let mut shell = Child::spawn(bash.env("PATH", path).env("TMPDIR", home.path()));
        for (commands, outputs) in steps {
            let lines = std::iter::repeat_with(|| shell.read_line()).take_while(|it| it != DONE);
            let printed = Vec::from_iter(lines).join("\n");
            eprintln!("{commands}{printed}\n");
            let all = gist(&printed);
            let mut rest = all.as_str();
            for shown in outputs.iter().flat_map(|output| output.split("...\n")).map(gist) {
                rest =
                    rest.split_once(&shown).unwrap_or_else(|| panic!("no {shown:?} in {rest:?}")).1;
            }
        }
        shell.finish().success();
    });
}
