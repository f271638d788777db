//! Finds who holds the live blocks, by reading the target's memory.
//!
//! [`reading`] takes a [`snapshot`]; [`graph`] links that; [`confirm`] repeats both until the
//! [`survey`] is sure of what is lost; [`findings`], [`export`] and [`inspect`] describe the result,
//! by site or by the census's [`types`].

mod cache;
mod chunks;
mod classes;
mod confirm;
mod counted;
mod export;
mod findings;
#[cfg(test)]
mod fixture;
mod graph;
mod heap;
mod inspect;
mod names;
mod pointers;
mod process;
mod progress;
mod reading;
mod snapshot;
mod source;
mod survey;
mod suspects;
#[cfg(test)]
mod tests;
mod types;

use std::{io, sync::Arc, time::Instant};

use anyhow::Result;
pub use export::Export;
pub use findings::Findings;
pub use heap::{Block, Heap};
pub use inspect::{Inspection, Link, MOST_CONTENTS, Query, inspect};
pub use process::{Thread, Unpausable};
pub use progress::{Progress, Stage};
pub use source::{Options, Sight, Source, Untraced};
use survey::Survey;
pub use survey::fetch_debug_files;
use types::Labels;

use crate::target::{Dump, Image};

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
        Ok(Self::explain(survey, source.sight(), options, began))
    }

    /// Scans a core file, with the files that its process had loaded.
    pub fn of_dump(
        dump: &Dump,
        images: Arc<[Image]>,
        options: &Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let (began, mut progress) = (Instant::now(), progress::throttle(progress));
        let survey = Survey::of_dump(dump, images, options, &mut progress)?;
        progress(Progress::at(Stage::Explaining, survey.passes));
        Ok(Self::explain(survey, Sight::Census, options, began))
    }

    /// The summary and the exports go by site or, with no probes, by type.
    fn explain(
        mut survey: Survey,
        sight: Sight,
        Options { weak, .. }: &Options,
        began: Instant,
    ) -> Self {
        let mut limits = findings::limits::of(&survey, sight, weak);
        limits.append(&mut survey.unfetched);
        let mut findings;
        if sight == Sight::Census {
            Labels::by_type(&survey).swap(&mut survey);
            findings = Findings::new(&survey, weak);
            findings.summary.classes.clear();
            findings.types = findings.take_as_types(&survey);
        } else {
            findings = Findings::new(&survey, weak);
            if !survey.graph.snapshot.counted.types.is_empty() {
                let mut labels = Labels::by_type(&survey);
                labels.swap(&mut survey);
                findings.types = Findings::by_site(&survey, weak).take_as_types(&survey);
                labels.swap(&mut survey);
            }
        }
        (findings.summary.limits, findings.summary.duration_seconds) =
            (limits, began.elapsed().as_secs_f64());
        Self { survey, findings }
    }

    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    pub fn export(&self, kind: Export, out: &mut dyn io::Write) -> io::Result<()> {
        kind.write(&self.survey, out)
    }
}
