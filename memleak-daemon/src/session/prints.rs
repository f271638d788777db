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

/// `blocks` are in order of address. Those on one page are read together.
fn fingerprints(
    memory: &dyn AddressSpace,
    blocks: &[(u64, Block)],
) -> Result<Vec<(u64, Nanos, Option<u64>)>> {
    let (mut prints, mut buffer) = (Vec::new(), vec![0; (PAGE + PRINT_BYTES) as usize]);
    for near in blocks.chunk_by(|a, b| a.0 / PAGE == b.0 / PAGE) {
        let head = |(address, block): &(u64, Block)| {
            let start = address - near[0].0;
            start as usize..(start + block.size.clamp(1, PRINT_BYTES)) as usize
        };
        let wanted = near.iter().map(|block| head(block).end).max().unwrap_or(0);
        let got = memory.copy(near[0].0, &mut buffer[..wanted])?;
        let print = |it: &(u64, Block)| (it.0, it.1.born, buffer[..got].get(head(it)).map(xxh3_64));
        prints.extend(near.iter().map(print));
    }
    Ok(prints)
}
