//! The options that choose a report's format and destination.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};

use crate::{
    model::Report,
    report::{
        self, Format,
        destination::Destination,
        text::{Form, Presence},
    },
};

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The report's format [default: the one that --output's extension names, or text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the report to this file instead of standard output, and its headline to
    /// standard error
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A destination that is known to be writable.
pub struct Output {
    format: Format,
    destination: Destination,
    name: String,
    /// Whether the report goes where the user will not see it.
    is_unseen: bool,
    form: Form,
}

impl OutputArgs {
    /// Checks the destination, so that a mistake shows before any tracing.
    pub fn open(&self) -> Result<Output> {
        let path = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let format = self.format.or_else(|| format_named_by(path?)).unwrap_or(Format::Text);
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let destination =
            path.map_or_else(Destination::stdout, Destination::open).map_err(|error| {
                anyhow!("cannot write to {name}: {error}\nGive --output a file that you can write.")
            })?;
        ensure!(
            !(format == Format::Pprof && destination.is_terminal()),
            "a pprof profile is binary, and {name} is a terminal\nAdd --output heap.pb.gz, or use a pipe."
        );
        let (is_terminal, is_named) = (destination.is_terminal(), path.is_some());
        let form = Form { colour: is_terminal && crate::units::colour_wanted(), ..Form::default() };
        Ok(Output { format, destination, name, is_unseen: is_named && !is_terminal, form })
    }
}

fn format_named_by(path: &Path) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let endings = [
        (".json", Format::Json),
        (".html", Format::Html),
        (".folded", Format::Folded),
        (".pprof", Format::Pprof),
        (".pb.gz", Format::Pprof),
    ];
    endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
}

impl Output {
    pub fn format(&self) -> Format {
        self.format
    }

    /// Whether text should be coloured: only on a terminal, and not under `NO_COLOR`.
    pub fn colour(&self) -> bool {
        self.form.colour
    }

    pub fn with(self, presence: Presence) -> Self {
        Self { form: Form { presence, ..self.form }, ..self }
    }

    /// Writes the report and, if that goes to a file, its headline to standard error.
    pub fn answer(self, report: &Report, full: bool) -> Result<()> {
        if self.is_unseen {
            let _ = std::io::stderr().write_all(report::text::headlines(report).as_bytes());
        }
        Self { form: Form { full, ..self.form }, ..self }.write(report)
    }

    /// Writes the report. A trace cannot be repeated, so if that fails it is saved elsewhere.
    pub fn write(self, report: &Report) -> Result<()> {
        let bytes = report::render(report, self.format, self.form)?;
        if self.format == Format::Json {
            warn_if_oversize(&bytes);
        }
        self.write_bytes(&bytes).map_err(|error| {
            if error.is::<std::io::Error>() {
                return error;
            }
            match rescue(report) {
                Ok(path) => {
                    anyhow!("{error}\nIt is saved in {}, for `memleak show`.", path.display())
                }
                Err(also) => anyhow!("{error}\nNor could it be saved elsewhere: {also:#}"),
            }
        })
    }

    /// Writes what the caller has rendered. A closed pipe is a bare `io::Error`, and nothing else is.
    pub fn write_bytes(self, bytes: &[u8]) -> Result<()> {
        self.destination.write(bytes).map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => error.into(),
            _ => anyhow!("cannot write the report to {}: {error}", self.name),
        })
    }
}

fn warn_if_oversize(json: &[u8]) {
    if let Some(warning) = report::load::oversize(json.len()) {
        let _ = writeln!(std::io::stderr(), "warning: {warning}");
    }
}

fn rescue(report: &Report) -> Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("memleak-").suffix(".json").tempfile()?;
    let json = report::json(report)?;
    warn_if_oversize(json.as_bytes());
    file.write_all(json.as_bytes())?;
    Ok(file.keep().context("cannot keep a temporary file")?.1)
}
