//! Pages of reports that are written by hand.

use memleak_tests::{memleak, run};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const MARKUP: &str = "</script><img src=x onerror=alert(1)>";

pub fn site(verdict: &str, live_bytes: u64, growth: f64, stack: &[&str]) -> Value {
    let frames =
        stack.iter().map(|name| json!({"function": name, "file": "/src/app.c", "line": 88}));
    json!({
        "id": format!("{live_bytes:016x}"), "kind": "heap", "verdict": verdict,
        "live_bytes": live_bytes, "live_objects": 1, "allocated_bytes": live_bytes, "allocated_objects": 1,
        "growth_bytes_per_second": growth, "stack_complete": true, "frames": frames.collect::<Value>(),
    })
}

pub fn process(pid: u32, comm: &str, sites: Vec<Value>) -> Value {
    let live_bytes: u64 = sites.iter().filter_map(|site| site["live_bytes"].as_u64()).sum();
    json!({
        "pid": pid, "comm": comm, "mode": "exact", "lost_events": 0,
        "live_bytes": live_bytes, "live_objects": sites.len(), "sites": sites,
    })
}

/// Saves the page of these processes, and returns its URL.
pub fn save(folder: &TempDir, processes: &[Value]) -> String {
    let [report, page] = ["report.json", "page.html"].map(|name| folder.path().join(name));
    std::fs::write(&report, json!({"schema": 1, "processes": processes}).to_string()).unwrap();
    run(memleak(&["show", "--format", "html", "--output"]).arg(&page).arg(report)).success();
    format!("file://{}", page.display())
}
