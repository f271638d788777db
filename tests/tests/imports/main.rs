//! No file imports another in a circle, and no top-level module does. It needs no root.

mod source;

use std::{
    collections::{BTreeSet, VecDeque},
    fs,
    path::Path,
};

use source::{Imports, imports};

const ROOTS: [&str; 3] =
    ["memleak-common/src/lib.rs", "memleak-daemon/src/lib.rs", "memleak-ebpf/src/main.rs"];

fn top_level(file: &str) -> String {
    file.split(['/', '.']).next().unwrap().to_owned()
}

fn by_top_level(files: &Imports) -> Imports {
    let mut modules = Imports::new();
    for (file, imported) in files {
        let from = top_level(file);
        let others = imported.iter().map(|file| top_level(file)).filter(|to| *to != from);
        modules.entry(from.clone()).or_default().extend(others);
    }
    modules
}

/// The shortest way from `start` back to it.
fn circle<'a>(imports: &'a Imports, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in &imports[way[way.len() - 1]] {
            if next == start {
                return Some(way);
            } else if seen.insert(next) {
                ways.push_back([&way[..], &[next]].concat());
            }
        }
    }
    None
}

/// Each begins with its least member, so that it is listed once.
fn circles(imports: &Imports) -> BTreeSet<Vec<&str>> {
    let found = imports.keys().filter_map(|start| circle(imports, start));
    let turned = found.map(|mut way| {
        let least = (0..way.len()).min_by_key(|at| way[*at]).unwrap();
        way.rotate_left(least);
        way
    });
    turned.collect()
}

#[test]
fn nothing_imports_in_a_circle() {
    let mut found = Vec::new();
    for root in ROOTS {
        let files = imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(root));
        assert!(files.values().any(|imported| !imported.is_empty()), "{root} imports nothing");
        for imports in [&files, &by_top_level(&files)] {
            let ways = circles(imports).into_iter();
            found.extend(ways.map(|way| format!("{root}: {} -> {}", way.join(" -> "), way[0])));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_spelt() {
    let has_circle = |second: &str| {
        let src = tempfile::tempdir().unwrap();
        let root = "mod a; mod b; pub use a::{First as Renamed, first}; pub use b::Second;";
        let first = "use crate::Second; pub struct First(Second); pub fn first() {}";
        for (file, text) in [("lib.rs", root), ("a.rs", first), ("b.rs", second)] {
            let own = if file == "b.rs" { "pub struct Second;" } else { "" };
            fs::write(src.path().join(file), format!("{own}{text}")).unwrap();
        }
        let imports = imports(&src.path().join("lib.rs"));
        circles(&imports) == [vec!["a.rs", "b.rs"]].into()
    };
    for circular in [
        "use super::a::First;",
        "use crate::Renamed;",
        "use crate::a::{self as other}; type T = other::First;",
        "use crate::*; type T = Vec<Renamed>;",
        "fn f() { crate::first() }",
        "fn f() { use crate::{a::first}; }",
        "fn f() { println!(\"{:?}\", (1, super::a::first())) }",
        "mod inner { type T = super::super::Renamed; }",
    ] {
        assert!(has_circle(circular), "{circular}");
    }
    for straight in ["fn f(first: u8) -> u8 { first }", "#[cfg(test)] mod t { use crate::first; }"]
    {
        assert!(!has_circle(straight), "{straight}");
    }
}
