//! Doubts that come from the process as a whole, and not from one site's evidence.

use super::{
    evidence::Evidence,
    reading::{Doubt, Reading},
};
use crate::model::Kind;

/// An allocator's slack can hold this many bytes without the process taking more room.
const SLACK: f64 = (512 << 10) as f64;
/// New blocks are only replacing old ones if the process's size moved by less than this share of
/// them. One that shrank by more has freed something else, which says nothing about them.
const NO_ROOM_TAKEN: f64 = 0.25;
/// Any program is still starting for this many seconds, and none is after that many.
const START_UP: (f64, f64) = (1.0, 30.0);
/// In between, it is starting if this many lines of code began to keep memory in the later two
/// thirds of its life, and that many in the later half. A leak in a running program comes from the same
/// few lines throughout.
const NEW_CALLERS: (usize, usize) = (8, 2);
pub const STARTING: &str = "the program was still starting up";

/// `unexplained` says that resident memory grows by more than the sites account for, or that
/// a type leaks. `rests_below` is the most that a heap may be gaining which censuses found at rest.
pub fn raise(
    evidence: &Evidence,
    unexplained: bool,
    rests_below: Option<f64>,
    readings: &mut [Reading],
) {
    let outweighed = rests_below.is_some_and(|most| exceeds_census(evidence, readings, most));
    let (replacing, starting) = (replaces_older(evidence, readings), is_starting(evidence));
    for (reading, site) in readings.iter_mut().zip(&evidence.sites) {
        let heap = site.kind == Kind::Heap;
        let of_growth = [
            (starting, STARTING),
            (!heap && evidence.coverage.mappings_in_windows, "unmaps between windows went unseen"),
            (
                heap && replacing && site.loss.bytes == 0,
                "the process did not grow, so they may replace blocks from before attaching",
            ),
            (
                heap && outweighed && site.loss.bytes == 0,
                "the heap did not grow, so they may replace blocks from before attaching",
            ),
        ];
        if let Some((_, why)) = of_growth.iter().find(|(holds, _)| *holds && reading.grows()) {
            reading.doubts.push(Doubt::Growth((*why).to_owned()));
        }
        if unexplained && evidence.windows.is_some() {
            let why = "the process grows, and a block that is written to looks freed";
            reading.doubts.push(Doubt::Rest(why.to_owned()));
        }
    }
}

/// After attaching to a full cache, its new entries look like a leak, since the old ones that they
/// replace were never traced. But then the process takes no more room.
fn replaces_older(evidence: &Evidence, readings: &[Reading]) -> bool {
    let [first, .., last] = evidence.resident else { return false };
    let sites = readings.iter().zip(&evidence.sites).zip(&evidence.history.sites);
    let unproven = sites.filter(|((reading, site), _)| {
        reading.is_firm() && site.kind == Kind::Heap && site.loss.bytes == 0
    });
    let gained: f64 = unproven.map(|(_, course)| course.live.bytes).sum();
    let room = (last.anonymous - first.anonymous).max(last.writable - first.writable);
    !evidence.coverage.from_start && gained >= SLACK && room.abs() <= NO_ROOM_TAKEN * gained
}

/// The same, where a census shows that the heap holds no more than it did. It needs no slack.
fn exceeds_census(evidence: &Evidence, readings: &[Reading], most: f64) -> bool {
    let sites = readings.iter().zip(&evidence.sites);
    let firm = sites.filter(|(reading, site)| reading.is_firm() && site.kind == Kind::Heap);
    let rate: f64 = firm.map(|(reading, _)| reading.rate.value).sum();
    !evidence.coverage.from_start && most < NO_ROOM_TAKEN * rate
}

pub fn is_starting(evidence: &Evidence) -> bool {
    let (history, now) = (evidence.history, evidence.now());
    if !evidence.coverage.from_start || now >= START_UP.1 {
        return false;
    }
    let is_new = |sites: &Vec<usize>, since: f64| {
        let early = history.times.partition_point(|&time| time <= since);
        let mut courses = sites.iter().map(|&site| &history.sites[site].levels);
        courses.clone().all(|levels| levels[..early].iter().all(|&bytes| bytes == 0.0))
            && courses
                .any(|levels| levels[early..].windows(2).any(|pair| pair[0].min(pair[1]) > 0.0))
    };
    let new = |since| evidence.innermost.iter().filter(|sites| is_new(sites, since)).count();
    now < START_UP.0 || new(now / 3.0) >= NEW_CALLERS.0 && new(now / 2.0) >= NEW_CALLERS.1
}
