//! A census for a terminal: the answer, the heap's totals, its types.

mod answer;
mod holders;
mod totals;
mod types;

pub use answer::{findings, kept, parts, types_of};
pub use totals::filtered;

use super::{
    head, runtime,
    style::{Style, say},
};
use crate::model::{Process, Verdict};

/// The whole report of a process that was not traced.
pub fn write(out: &mut String, process: &Process, style: Style) {
    head::write(out, process, style);
    if let Some(heap) = &process.heap {
        if heap.censuses < 2 && heap.verdict == Verdict::Unknown && process.is_live() {
            let hint =
                "One census cannot tell a leak from a large heap; --duration 45s shows what grows.";
            say!(out, "{}", style.dim(hint));
        }
        findings(out, process, heap, style);
        super::memory::write_outlook_of(out, process, style);
        say!(out);
        totals::write(out, process, heap);
    }
    process.warnings.iter().for_each(|warning| say!(out, "{}", style.warning(warning)));
    if let Some(heap) = &process.heap {
        heap.runtime.as_ref().inspect(|it| runtime::write(out, it, style));
        types::write(out, process, heap, style);
        let scan = crate::report::holders::process(process);
        if !scan.is_empty() {
            say!(out, "\n{}", scan.join("\n"));
        }
        holders::write(out, process, heap, style);
    }
}

/// The part of a trace's report that comes from its censuses.
pub fn write_beside_sites(out: &mut String, process: &Process, style: Style) {
    if let Some(heap) = &process.heap {
        say!(out);
        totals::write(out, process, heap);
        heap.runtime.as_ref().inspect(|it| runtime::write(out, it, style));
        types::write(out, process, heap, style);
        holders::write(out, process, heap, style);
    }
}
