//! A session's books, with the stacks that their sites stand for.

use std::{fs::File, io::BufWriter, path::Path, time::Duration};

use anyhow::{Context, Result};

use super::core::Seat;
use crate::{
    books::{Books, Entry, Outline, Recorder},
    stack::Catalogue,
};

pub(super) struct Desk {
    books: Books,
    /// It has every site that the books name.
    pub catalogue: Catalogue,
    seat: Seat,
    recorder: Option<Recorder<BufWriter<File>>>,
}

/// The recorder that `MEMLEAK_RECORD` asks for, if it names a folder.
pub(super) fn recorder(pid: u32, interval: Duration) -> Result<Option<Recorder<BufWriter<File>>>> {
    let Some(folder) = std::env::var_os("MEMLEAK_RECORD") else { return Ok(None) };
    let path = Path::new(&folder).join(format!("{pid}.jsonl"));
    let recorder =
        File::create(&path).and_then(|file| Recorder::new(BufWriter::new(file), interval));
    recorder
        .map(Some)
        .with_context(|| format!("cannot record to {}; unset MEMLEAK_RECORD", path.display()))
}

impl Desk {
    pub fn new(
        seat: Seat,
        interval: Duration,
        recorder: Option<Recorder<BufWriter<File>>>,
    ) -> Self {
        Self { books: Books::new(interval), catalogue: Catalogue::default(), seat, recorder }
    }

    pub fn books(&self) -> &Books {
        &self.books
    }

    pub fn enter(&mut self, entry: &Entry) {
        // A recording that fails ends before its report, which a replay then says.
        self.recorder.take_if(|recorder| recorder.entry(entry).is_err());
        let seat = &self.seat;
        self.books.apply(entry, |address| seat.tables().release(seat.slot, address));
    }

    pub fn record(&mut self, outline: &Outline) {
        self.recorder.take_if(|recorder| recorder.outline(outline).is_err());
    }
}
