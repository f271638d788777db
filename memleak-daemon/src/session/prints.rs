//! Reads the fingerprints of the blocks that outlive a window.

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::handle::Session;
use crate::{
    arch::PAGE,
    books::Entry,
    ledger::Block,
    model::Nanos,
    target::space::{AddressSpace, Gone},
    window::PRINT_BYTES,
};

/// As a gap begins.
pub(super) fn take(session: &Session) {
    session.settle();
    session.enter(&Entry::WindowClosed);
    read(session, true);
}

/// Looks again at those that are due.
pub(super) fn check(session: &Session) {
    read(session, false);
}

fn read(session: &Session, ends_window: bool) {
    let at = session.status.now();
    let mut due = session.desk().books().due(at, ends_window);
    due.sort_unstable_by_key(|&(address, _)| address);
    let prints = match fingerprints(session.process.memory(), &due) {
        Ok(prints) => prints,
        // Memory that went with the whole process says nothing about its blocks.
        Err(error) if error.is::<Gone>() => return,
        Err(error) => {
            return session.status.go_blind(format!("no leak can be seen in windows: {error}"));
        }
    };
    if ends_window || !prints.is_empty() {
        session.enter(&Entry::Printed { prints, at, ends_window });
    }
}

/// `blocks` are in order of address.
fn fingerprints(
    memory: &dyn AddressSpace,
    blocks: &[(u64, Block)],
) -> Result<Vec<(u64, Nanos, Option<u64>)>> {
    let span = |(address, block): &(u64, Block)| (*address, block.size.clamp(1, PRINT_BYTES));
    let spans: Vec<_> = blocks.iter().map(span).collect();
    let prints = heads(memory, &spans, |bytes, is_whole| is_whole.then(|| xxh3_64(bytes)))?;
    Ok(blocks.iter().zip(prints).map(|(it, print)| (it.0, it.1.born, print)).collect())
}

/// Reads so many bytes at each ascending address, those on one page together. `digest` takes those
/// that were there, and whether that is all.
pub(super) fn heads<T>(
    memory: &dyn AddressSpace,
    spans: &[(u64, u64)],
    digest: impl Fn(&[u8], bool) -> T,
) -> Result<Vec<T>> {
    let (mut digests, mut buffer) = (Vec::new(), Vec::new());
    for near in spans.chunk_by(|a, b| a.0 / PAGE == b.0 / PAGE) {
        let head = |&(address, length): &(u64, u64)| {
            (address - near[0].0) as usize..(address - near[0].0 + length) as usize
        };
        buffer.resize(near.iter().map(|span| head(span).end).max().unwrap_or(0), 0);
        let got = memory.copy(near[0].0, &mut buffer)?;
        let heads = near.iter().map(head);
        digests.extend(
            heads.map(|it| digest(&buffer[it.start.min(got)..it.end.min(got)], it.end <= got)),
        );
    }
    Ok(digests)
}
