//! The option that says where the symbols of stripped programs are.

use std::{io::Write, path::PathBuf};

use anyhow::Result;

use crate::{model::Report, report::symbolize, target::Sources, units::printable};

#[derive(clap::Args)]
#[command(next_help_heading = None::<&str>)]
pub struct SymbolArgs {
    /// Name stripped code and data from the debug files in here, matched by build id. Repeatable; the
    /// servers in DEBUGINFOD_URLS are asked for the rest
    #[arg(long, value_name = "DIR")]
    pub debug_dir: Vec<PathBuf>,
}

pub struct Symbolizer(Option<Sources>);

impl SymbolArgs {
    /// Checks the folders and the environment, so that a mistake shows before any tracing.
    pub fn open(&self) -> Result<Symbolizer> {
        Sources::new(self.debug_dir.clone()).map(Symbolizer)
    }
}

impl Symbolizer {
    /// Call it before the filters, since suppressions match names.
    pub fn apply(self, report: &mut Report) {
        let Some(sources) = self.0 else { return };
        symbolize::apply(sources, report, &mut |line| {
            let _ = writeln!(std::io::stderr(), "{}", printable(&line));
        });
    }
}
