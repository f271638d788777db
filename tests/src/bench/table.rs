//! Markdown tables, printed as they are measured.

use std::io::Write;

pub struct Table {
    columns: usize,
}

impl Table {
    pub fn start(title: &str, columns: &[&str]) -> Self {
        print(&format!("\n{title}\n"));
        let table = Self { columns: columns.len() };
        table.row(columns);
        table.row(&vec!["---"; columns.len()]);
        table
    }

    pub fn row(&self, cells: &[impl AsRef<str>]) {
        assert_eq!(cells.len(), self.columns, "a cell for each column");
        let cells: Vec<_> = cells.iter().map(AsRef::as_ref).collect();
        print(&format!("| {} |", cells.join(" | ")));
    }
}

pub fn goal(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}

/// A closed pipe is no reason to stop, and leave the targets running.
fn print(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
