//! What one round of `--auto` goes by.

use crate::{
    serve::{
        daemon::Daemon,
        traced::{CLEARING, Traced},
    },
    watch::{Identity, Seen},
};

const HEAD_START: f64 = 3.2;

pub struct Round<'a> {
    pub daemon: &'a Daemon,
    pub watched: &'a [Seen],
    /// The young workers that have taken others' places.
    pub heirs: Vec<Identity>,
}

impl<'a> Round<'a> {
    pub fn seen(&self, identity: Identity) -> Option<&'a Seen> {
        Seen::find(self.watched, identity)
    }

    pub fn is_growing(&self, identity: Identity) -> bool {
        self.seen(identity).is_some_and(|seen| seen.listed.growing)
    }

    /// A process, with the rate by which it ranks.
    pub fn runner(&self, identity: Identity) -> (Identity, f64) {
        let rate = self.seen(identity).and_then(|it| it.listed.resident_growth_bytes_per_second);
        (identity, rate.unwrap_or(0.0))
    }

    /// One that has a place. Until it has had time for an answer, it is harder to outpace.
    pub fn holder(&self, target: &Traced, is_scanned: bool) -> (Identity, f64) {
        let (identity, rate) = self.runner(target.identity);
        let is_new =
            target.latest().duration_seconds < (CLEARING * self.daemon.interval()).as_secs_f64();
        (identity, if is_new || is_scanned { HEAD_START * rate } else { rate })
    }

    /// It may have become an excluded program since it was last read.
    pub fn may_still_pick(&self, identity: Identity) -> bool {
        Seen::read(identity).is_some_and(|now| self.daemon.selection.may_pick(&now))
    }
}
