//! Decides which calls are probed all the time, and which only in windows.

use rustc_hash::FxHashSet;

use super::quarry::Quarry;
use crate::arch::page_size;

/// Each page of code that has a probe is a private copy for as long as it does.
const MOST_PAGES: u64 = 1024;
/// They count toward the process's memory limit, so they take at most this share of what is left.
pub const OF_ROOM: u64 = 16;
const MOST_COLD: usize = 4096;
const MOST_HOT: usize = 64;
/// The warm calls together take at most this share of the time, while their probes are in.
const WARM: f64 = 0.04;
/// A busy call is known to make the quarry if the sieve lets through this share of its rate.
const OFTEN_FITS: f64 = 0.5;

/// A call that returns a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Candidate {
    /// The address that it returns to.
    pub resume: u64,
    /// What it asks for, if that is a constant; and a constant that it passes to a wrapper.
    pub size: Option<u64>,
    pub hint: Option<u64>,
    /// The seconds that a hit costs. `None` if it has no safe place for a probe.
    pub cost: Option<f64>,
    /// Other code runs into its probe, so that can't stay in.
    pub is_shared: bool,
    /// Its calls a second, and those of them that pass the sieve.
    pub rate: f64,
    pub sieved: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// These three are ascending. The warm calls are some of the hot ones, and never all.
    pub cold: Vec<u64>,
    pub hot: Vec<u64>,
    pub warm: Vec<u64>,
    /// The other calls that may make the quarry, which only the sieve can see.
    pub left: usize,
    /// Those of no known size that are too busy to be cold. They may be wrappers.
    pub busy: Vec<u64>,
    /// Whether any call that is known to run is not cold.
    pub has_windows: bool,
}

impl Roster {
    /// The cold calls together may take `share` of the time. The process has `room` for so many bytes.
    pub fn draw(mut calls: Vec<Candidate>, quarry: &Quarry, mut share: f64, room: u64) -> Self {
        // A limit that moved with every byte would have the probes put in again and again.
        let most_pages = 1 << (room / OF_ROOM / page_size()).clamp(1, MOST_PAGES).ilog2();
        let may_fit = |call: &Candidate| call.size.is_none_or(|size| quarry.fits(size));
        let is_likely =
            |call: &Candidate| call.size.or(call.hint).is_some_and(|size| quarry.fits(size));
        let load = |call: &Candidate| call.rate * call.cost.unwrap_or(1.0);
        // The limits must not cut off the likely ones. Those of other sizes are probed if there is
        // room, so that a type that is found later has been watched from the start.
        let doubt = |call: &Candidate| !is_likely(call) && call.sieved == 0.0;
        let rank = |call: &Candidate| (!may_fit(call), doubt(call) || load(call) > share);
        calls.sort_by(|a, b| rank(a).cmp(&rank(b)).then(load(a).total_cmp(&load(b))));
        let (mut roster, mut pages) = (Self::default(), FxHashSet::default());
        let mut warmth = WARM;
        for call in calls {
            let has_room = roster.cold.len() < MOST_COLD
                && (pages.len() < most_pages || pages.contains(&(call.resume / page_size())));
            if call.cost.is_some() && !call.is_shared && load(&call) <= share && has_room {
                share -= load(&call);
                pages.insert(call.resume / page_size());
                roster.cold.push(call.resume);
                continue;
            }
            roster.has_windows |= call.rate > 0.0;
            if !may_fit(&call) {
                continue;
            }
            roster.busy.extend((call.size.is_none() && call.rate > 0.0).then_some(call.resume));
            let makes_it = is_likely(&call) || call.sieved > OFTEN_FITS * call.rate;
            match call.cost {
                Some(_)
                    if makes_it
                        && (call.rate > 0.0 || call.is_shared)
                        && roster.hot.len() < MOST_HOT =>
                {
                    roster.has_windows = true;
                    roster.hot.push(call.resume);
                    if load(&call) <= warmth {
                        warmth -= load(&call);
                        roster.warm.push(call.resume);
                    }
                }
                _ => roster.left += 1,
            }
        }
        if roster.warm.len() == roster.hot.len() {
            roster.warm.clear();
        }
        for calls in [&mut roster.cold, &mut roster.hot, &mut roster.warm] {
            calls.sort_unstable();
        }
        roster
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{aim::quarry::tests::of_size, target::Family};

    fn call(resume: u64, size: Option<u64>, rate: f64) -> Candidate {
        Candidate { resume, size, rate, cost: Some(1e-6), ..Candidate::default() }
    }

    #[test]
    fn each_call_gets_the_probe_that_its_size_and_its_rate_allow() {
        let calls = vec![
            call(1, Some(200), 10.0),
            call(2, Some(200), 1e6),
            call(3, Some(64), 10.0),
            call(4, None, 0.0),
            call(5, None, 1e6),
            Candidate { sieved: 9e5, ..call(6, None, 1e6) },
            Candidate { cost: None, ..call(7, Some(200), 0.0) },
            Candidate { is_shared: true, ..call(8, Some(200), 0.0) },
        ];
        let roster = Roster::draw(calls, &of_size(Family::Glibc, 200), 0.007, u64::MAX);
        assert_eq!((roster.cold, roster.hot, roster.left), (vec![1, 3, 4], vec![2, 6, 8], 2));
        assert_eq!(roster.warm, [8]);
        assert_eq!((roster.busy, roster.has_windows), (vec![5, 6], true));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_cold_calls_keep_to_their_share_and_their_pages(
            rates in prop::collection::vec(prop_oneof![9 => Just(0.0), 1 => 0.0..9e3], 0..3000),
            room in 0..1u64 << 27,
        ) {
            let each = |(page, &rate): (u64, &f64)| call(page * page_size(), None, rate);
            let mut calls: Vec<_> = (0..).zip(&rates).map(each).collect();
            calls.push(call(1 << 40, Some(48), 0.0));
            let cold = Roster::draw(calls, &of_size(Family::Glibc, 48), 0.007, room).cold;
            let hits: f64 = cold.iter().filter_map(|at| rates.get((at / page_size()) as usize)).sum();
            prop_assert!(hits <= 7000.1 && cold.contains(&(1 << 40)));
            prop_assert!(cold.len() as u64 <= (room / 16 / page_size()).clamp(1, MOST_PAGES));
        }
    }
}
