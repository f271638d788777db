//! Reads a few lasting blocks of each site, to find the sites whose blocks are parts of others'.

use crate::{aim, books::Entry, heap::pages::Pages, model::SiteIndex, session::handle::Session};

/// How much of a block is searched for pointers.
const LONGEST: u64 = 16 << 10;

pub(super) fn examine(session: &Session) {
    let (now, unbroken) = (session.status.now(), !session.status.lock().meter.in_windows);
    let examples = session.desk().books().examples(now, unbroken);
    if examples.is_empty() {
        return;
    }
    let Ok(mut pages) = Pages::new(session.process.memory()) else { return };
    let pointees = |address: u64| -> Vec<(u64, SiteIndex)> {
        let size = session.desk().books().block_at(address).map_or(0, |(_, size)| size);
        let places = (address..address.saturating_add(size.min(LONGEST) / 8 * 8)).step_by(8);
        let words: Vec<_> = places.filter_map(|at| pages.word(at)).filter(|&it| it != 0).collect();
        let desk = session.desk();
        words.into_iter().filter_map(|word| Some((word, desk.books().block_at(word)?.0))).collect()
    };
    let owners = aim::owners(&examples, pointees);
    if pages.finish().is_ok() {
        session.enter(&Entry::Examined(examples, owners));
    }
}
