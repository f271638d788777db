//! The page: one file that needs nothing else, with a report inside it or polling the daemon.

mod pack;

use anyhow::Result;
use regex::Regex;
use serde::Serialize;

use super::diff::Diff;
use crate::model::Report;

const SHELL: &str = include_str!("page.html");
const STYLES: [&str; 3] =
    [include_str!("theme.css"), include_str!("parts.css"), include_str!("pictures.css")];

/// Each after those that it imports.
const SCRIPTS: &[&str] = &[
    include_str!("script/words.js"),
    include_str!("script/dom.js"),
    include_str!("script/unpack.js"),
    include_str!("script/state.js"),
    include_str!("script/address.js"),
    include_str!("script/fate.js"),
    include_str!("script/advice.js"),
    include_str!("script/source.js"),
    include_str!("script/live.js"),
    include_str!("script/header.js"),
    include_str!("script/chart.js"),
    include_str!("script/table.js"),
    include_str!("script/evidence.js"),
    include_str!("script/services.js"),
    include_str!("script/cards.js"),
    include_str!("script/findings.js"),
    include_str!("script/processes.js"),
    include_str!("script/reports.js"),
    include_str!("script/absent.js"),
    include_str!("script/process.js"),
    include_str!("script/memory.js"),
    include_str!("script/sites.js"),
    include_str!("script/path.js"),
    include_str!("script/holders.js"),
    include_str!("script/site.js"),
    include_str!("script/treemap.js"),
    include_str!("script/heap.js"),
    include_str!("script/type.js"),
    include_str!("script/flame.js"),
    include_str!("script/changes.js"),
    include_str!("script/diff.js"),
    include_str!("script/main.js"),
];

/// The page with the report inside it.
pub fn saved(report: &Report) -> Result<String> {
    holding(report)
}

/// The page with what changed between two files inside it.
pub fn diff(diff: &Diff) -> Result<String> {
    holding(diff)
}

fn holding(content: &impl Serialize) -> Result<String> {
    let packed = super::json(&pack::pack(&serde_json::to_string(content)?)?)?;
    // With no `<` in it, nothing in the report can end the element that holds it.
    Ok(page(&super::json::escape_in_json(packed, |c| c == '<')))
}

/// The page that the daemon serves.
pub fn live() -> String {
    page("null")
}

fn page(report: &str) -> String {
    // The scripts are modules for the checkers' sake. Joined, they share one scope.
    let imports = Regex::new(r"(?m)^import [^;]*;\n").expect("a valid pattern");
    let script = imports.replace_all(&SCRIPTS.concat(), "").into_owned();
    SHELL.replacen("/*STYLES*/", &STYLES.concat(), 1).replacen("/*SCRIPTS*/", &script, 1).replacen(
        "/*REPORT*/",
        report,
        1,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Process;

    #[test]
    fn the_report_stays_inside_its_element() {
        let comm = "</script><!--/*SCRIPTS*/".to_owned();
        let report = Report::new(vec![Process { comm: comm.clone(), ..Process::default() }]);
        let page = saved(&report).unwrap();
        let (_, inside) = page.split_once(r#"id="report">"#).unwrap();
        let (json, _) = inside.split_once('<').unwrap();
        let packed: serde_json::Value = serde_json::from_str(json).unwrap();
        assert!(packed["texts"].as_array().unwrap().contains(&comm.into()));
    }
}
