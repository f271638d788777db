//! Scans and inspections. What they read of the target's memory goes only to the client that asked.

use std::io::{self, Write};

use anyhow::Result;

use super::replies::Replies;
use crate::{
    scan::{self, Export, Inspection, Query},
    serve::{daemon::SCAN_TURN, protocol::Reply},
    service::Source,
    session::Session,
};

/// An export is sent in pieces of about this many bytes.
const PIECE: usize = 256 << 10;

/// Gives the trace or the count its findings, and sends the exports.
pub fn scan(
    source: &Source,
    options: &scan::Options,
    exports: &[Export],
    replies: &Replies,
) -> Result<()> {
    in_turn(replies, || {
        let progress = &mut |at| replies.progress(at);
        let scan = match source {
            Source::Probes(session) => scan::run(&**session, options, progress)
                .inspect(|scan| session.set_findings(scan.findings().clone()))?,
            Source::Count(counter) => counter.scan(options, progress)?,
        };
        for &kind in exports {
            let mut pieces = Pieces { kind, replies, pending: Vec::new() };
            scan.export(kind, &mut pieces)?;
            pieces.send()?;
        }
        Ok(())
    })
}

pub fn inspect(session: &Session, query: &Query, replies: &Replies) -> Result<Inspection> {
    in_turn(replies, || scan::inspect(session, query, &mut |at| replies.progress(at)))
}

fn in_turn<T>(replies: &Replies, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let _turn = SCAN_TURN.lock();
    // The client may have given up meanwhile.
    replies.send(&Reply::<()>::Working)?;
    let result = work();
    crate::own_heap::trim();
    result
}

struct Pieces<'a> {
    kind: Export,
    replies: &'a Replies,
    pending: Vec<u8>,
}

impl Pieces<'_> {
    fn send(&mut self) -> io::Result<()> {
        let text =
            String::from_utf8(std::mem::take(&mut self.pending)).map_err(io::Error::other)?;
        self.replies.send(&Reply::<()>::Export(self.kind, text)).map_err(io::Error::other)
    }
}

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend(bytes);
        // Only between characters.
        if self.pending.len() >= PIECE && bytes.last().is_some_and(u8::is_ascii) {
            self.send()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
