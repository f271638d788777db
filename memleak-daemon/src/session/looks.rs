//! Takes the first look at each marked block.

use super::{handle::Session, prints};
use crate::{aim::Covered, books::Entry, heap::look::Look};

/// As a window closes.
pub(super) fn cover(session: &Session, window: Covered) {
    if session.desk().books().marks().is_hunting() {
        session.settle();
        session.enter(&Entry::Covered(Covered { read: session.status.now(), ..window }));
        take(session);
    }
}

pub(super) fn take(session: &Session) {
    let mut due = session.desk().books().marks().list(true);
    due.sort_unstable();
    let spans: Vec<_> = due.iter().map(|&(address, _)| (address, Look::BYTES as u64)).collect();
    // A census ends the marks on memory that is gone.
    if let Ok(looks) = prints::heads(session.process.memory(), &spans, |bytes, _| Look::of(bytes))
        && !looks.is_empty()
    {
        let all = due.into_iter().zip(looks).map(|((address, born), look)| (address, born, look));
        session.enter(&Entry::Looked(all.collect()));
    }
}
