//! Finds who holds the live blocks, by reading the target's memory.
//!
//! [`process`] reads the target into a [`snapshot`]; [`graph`] links that; [`survey`] repeats both
//! until it is sure of what is lost; [`findings`], [`export`] and [`inspect`] describe the result.

mod cache;
mod chunks;
mod classes;
mod export;
mod findings;
#[cfg(test)]
mod fixture;
mod graph;
mod heap;
mod inspect;
mod pointers;
mod process;
mod progress;
mod snapshot;
mod source;
mod survey;
#[cfg(test)]
mod tests;

use std::{io, time::Instant};

use anyhow::Result;
pub use export::Export;
pub use findings::Findings;
pub use heap::{Block, Heap};
pub use inspect::{Inspection, Link, MOST_CONTENTS, Query, inspect};
pub use process::{Thread, Unpausable};
pub use progress::{Progress, Stage};
pub use source::{Options, Source};
use survey::Survey;

/// A finished scan. It holds the whole pointer graph, so keep only its findings.
pub struct Scan {
    survey: Survey,
    findings: Findings,
}

/// Scans a live process.
pub fn run(
    source: &dyn Source,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Scan> {
    Scan::new(source, options, None, progress)
}

impl Scan {
    /// `exit` is the last threads of a process that is held as it exits.
    pub fn new(
        source: &dyn Source,
        options: &Options,
        exit: Option<&[Thread]>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let (began, mut progress) = (Instant::now(), progress::throttle(progress));
        let survey = Survey::take(source, options, exit, &mut progress)?;
        progress(Progress::at(Stage::Explaining, survey.passes));
        let findings = Findings::new(&survey, &options.weak, began);
        Ok(Self { survey, findings })
    }

    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    pub fn export(&self, kind: Export, out: &mut dyn io::Write) -> io::Result<()> {
        kind.write(&self.survey, out)
    }
}
