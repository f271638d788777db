//! Chooses which of a service's processes get probes, and which a census. Pure.
//!
//! Workers are alike, so a few stand for them all, and the cost is the same for any number. The rest
//! are watched by their resident memory, and one that grows gets a place.

use std::time::Duration;

use crate::{model::Verdict, session::Options, verdict::service::MATURE};

/// The first steps of a young process's trend, which may have only seconds to live.
const QUICK_STEP: Duration = Duration::from_millis(250);
/// A younger process may be gone, or be another program, before it has been attached.
const LEAST_AGE: f64 = 0.1;
/// One at rest gives up its place after so many seconds: to one that grows, and to any other.
const TENURE: (f64, f64) = (8.0, 60.0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Post {
    Probes,
    Census,
}

#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// With for how many seconds it has had that.
    pub post: Option<(Post, f64)>,
    /// By its latest report, if it has had one.
    pub verdict: Option<Verdict>,
    pub is_growing: bool,
    pub is_parent: bool,
    pub is_short_lived: bool,
    pub refuses_probes: bool,
    pub age: f64,
}

impl Candidate {
    fn has(&self, post: Post) -> bool {
        self.post.is_some_and(|it| it.0 == post)
    }

    fn is_grave(&self) -> bool {
        self.verdict.is_some_and(|it| it <= Verdict::Suspect)
    }

    /// Whether it shows something that the others may not.
    fn is_urgent(&self) -> bool {
        !self.is_short_lived && (self.is_grave() || self.is_growing && self.verdict.is_none())
    }
}

/// `options` for a process of this age.
pub fn quickened(options: &Options, age: f64) -> Options {
    let first_interval = (age < MATURE).then_some(QUICK_STEP).or(options.first_interval);
    Options { first_interval, ..options.clone() }
}

/// The next change for one kind of post, of which there are so many `places`: who is to give it up, and
/// who is to have it.
pub fn next(all: &[Candidate], post: Post, places: usize) -> Option<(Option<usize>, usize)> {
    let is_free = all.iter().filter(|it| it.has(post)).count() < places;
    let wants = |it: &Candidate| match post {
        _ if it.age < LEAST_AGE || it.has(post) => false,
        Post::Census => it.post.is_none(),
        // A parent's census shows what its workers share, and it seldom does more than fork.
        Post::Probes => {
            !it.refuses_probes
                && (it.is_urgent() || it.post.is_none() && (!it.is_parent || all.len() <= places))
        }
    };
    // The youngest has most of its life to show.
    let rank = |it: &Candidate| {
        (it.is_urgent(), it.is_parent, it.verdict.is_none(), it.is_growing, -it.age)
    };
    let waiting = (0..all.len()).filter(|&it| wants(&all[it]));
    let first = waiting.max_by(|&a, &b| {
        rank(&all[a]).partial_cmp(&rank(&all[b])).unwrap_or(std::cmp::Ordering::Equal)
    })?;
    if is_free {
        return Some((None, first));
    }
    let tenure = if all[first].is_urgent() { TENURE.0 } else { TENURE.1 };
    let time = |place: usize| all[place].post.map_or(0.0, |it| it.1);
    let is_spare =
        |it: &Candidate| it.has(post) && !it.is_grave() && !(it.is_parent && post == Post::Census);
    let spare = (0..all.len()).filter(|&it| is_spare(&all[it]) && time(it) >= tenure);
    let takes_turn = all[first].is_urgent() || post == Post::Census;
    Some((Some(spare.max_by(|&a, &b| time(a).total_cmp(&time(b))).filter(|_| takes_turn)?), first))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(age: f64, post: Option<(Post, f64)>, verdict: Option<Verdict>) -> Candidate {
        Candidate { age, post, verdict, ..Candidate::default() }
    }

    #[test]
    fn the_youngest_worker_gets_the_probes_and_the_parent_a_census() {
        let parent = Candidate { is_parent: true, ..worker(900.0, None, None) };
        let all =
            [parent, worker(7.0, None, None), worker(1.0, None, None), worker(0.01, None, None)];
        assert_eq!(
            [next(&all, Post::Probes, 2), next(&all, Post::Census, 2)],
            [Some((None, 2)), Some((None, 0))]
        );
    }

    #[test]
    fn one_that_leaks_takes_the_place_of_one_at_rest() {
        let probed = |time, verdict| worker(900.0, Some((Post::Probes, time)), Some(verdict));
        let leaker = worker(900.0, Some((Post::Census, 20.0)), Some(Verdict::Leaking));
        let after = |time| {
            next(
                &[probed(99.0, Verdict::Leaking), probed(time, Verdict::Stable), leaker.clone()],
                Post::Probes,
                2,
            )
        };
        assert_eq!([after(2.0), after(10.0)], [None, Some((Some(1), 2))]);
    }

    #[test]
    fn censuses_take_turns_and_growth_goes_first() {
        let counted = |time| worker(900.0, Some((Post::Census, time)), Some(Verdict::Stable));
        let (quiet, growing) =
            (worker(50.0, None, None), Candidate { is_growing: true, ..worker(900.0, None, None) });
        assert_eq!(next(&[counted(10.0), quiet.clone()], Post::Census, 1), None);
        assert_eq!(next(&[counted(70.0), quiet.clone()], Post::Census, 1), Some((Some(0), 1)));
        assert_eq!(next(&[counted(10.0), quiet, growing], Post::Census, 1), Some((Some(0), 2)));
    }
}
