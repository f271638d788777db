//! A run's entries as lines of JSON, so that it can be judged again with no process and no root.
//!
//! The format is for tests and for studying a verdict. It may change in any version.

use std::{
    borrow::Cow,
    io::{self, BufRead, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    entry::Entry,
    state::Books,
    statement::{Beside, Outline},
};
use crate::model::Process;

/// A recording begins with the time between ticks, and has an outline for each report.
#[derive(Serialize, Deserialize)]
enum Line<'a> {
    Interval(Duration),
    Outline(Box<Cow<'a, Outline>>),
    #[serde(untagged)]
    Entry(Cow<'a, Entry>),
}

pub struct Recorder<W>(W);

impl<W: Write> Recorder<W> {
    pub fn new(out: W, interval: Duration) -> io::Result<Self> {
        let mut recorder = Self(out);
        recorder.write(&Line::Interval(interval)).map(|()| recorder)
    }

    pub fn entry(&mut self, entry: &Entry) -> io::Result<()> {
        self.write(&Line::Entry(Cow::Borrowed(entry)))
    }

    pub fn outline(&mut self, outline: &Outline) -> io::Result<()> {
        self.write(&Line::Outline(Box::new(Cow::Borrowed(outline))))?;
        self.0.flush()
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, line)?;
        self.0.write_all(b"\n")
    }
}

/// The run's last report, without its scan, its censuses and its memory by category.
pub fn replay(recording: impl BufRead) -> Result<Process> {
    let (mut books, mut last) = (Books::new(Duration::ZERO), None);
    for (number, line) in (1..).zip(recording.lines()) {
        match serde_json::from_str(&line?).with_context(|| format!("line {number} is damaged"))? {
            Line::Interval(interval) => books = Books::new(interval),
            Line::Entry(entry) => books.apply(&entry, |_| ()),
            Line::Outline(outline) => {
                last = Some((books.statement(&outline, Duration::ZERO), outline))
            }
        }
    }
    let (statement, outline) = last.context("the recording ends before any report")?;
    Ok(statement.report(outline.into_owned(), Beside::default()))
}
