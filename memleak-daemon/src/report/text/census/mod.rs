//! A census for a terminal: the answer, the heap's totals, its types.

mod answer;
mod totals;
mod types;

use super::style::{Style, say};
use crate::{model::Process, units::printable};

/// The whole report of a process that was not traced.
pub fn write(out: &mut String, process: &Process, style: Style) {
    let name = format!("{} (pid {})", printable(&process.comm), process.pid);
    let headline = style.verdict(process.trend.verdict, &answer::headline(process));
    say!(out, "{}: {headline}", style.bold(&name));
    if let Some(heap) = &process.heap {
        answer::findings(out, process, heap, style);
        say!(out);
        totals::write(out, process, heap);
    }
    process.warnings.iter().for_each(|warning| say!(out, "{}", style.warning(warning)));
    if let Some(heap) = &process.heap {
        types::write(out, process, heap, style);
    }
}
