//! What memleak 0.1 wrote and offered, which every later version must keep.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/0.1").join(name)
}

/// The entries of one kind in `interface.txt`.
#[track_caller]
pub fn promised(kind: &str) -> Vec<&'static str> {
    let lines = include_str!("../fixtures/0.1/interface.txt").lines();
    let entries: Vec<_> = lines.filter_map(|it| it.strip_prefix(kind)?.strip_prefix(' ')).collect();
    assert!(!entries.is_empty(), "nothing is listed as {kind}");
    entries
}

#[track_caller]
pub fn assert_kept(kind: &str, offered: &BTreeSet<String>) {
    let gone: Vec<_> = promised(kind).into_iter().filter(|it| !offered.contains(*it)).collect();
    assert!(gone.is_empty(), "no longer there, as {kind}: {gone:#?}");
}

/// The path of each field in these documents, such as `.processes[].pid`.
pub fn fields(documents: impl IntoIterator<Item = Value>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut pending: Vec<_> = documents.into_iter().map(|it| (String::new(), it)).collect();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Array(items) => {
                pending.extend(items.into_iter().map(|it| (format!("{path}[]"), it)))
            }
            Value::Object(fields) => {
                pending.extend(fields.into_iter().map(|(key, it)| (format!("{path}.{key}"), it)));
            }
            _ => {}
        }
        found.insert(path);
    }
    found
}
