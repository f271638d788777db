//! Leaves a program's shutdown out of its history: what it frees on its way out had still grown.

use super::{history::Courses, record::Course, resident::Resident};
use crate::model::Amount;

/// A shutdown takes this share of the run, or this many ticks, but never over that share.
const LONGEST: (f64, f64, f64) = (0.1, 3.0, 0.25);
/// A fall of less than this share of what was gained is noise.
const FALL: f64 = 0.25;

/// The most seconds that the shutdown of a run of this `length` may take.
pub fn longest_shutdown(length: f64, tick: f64) -> f64 {
    (LONGEST.0 * length).max(LONGEST.1 * tick).min(LONGEST.2 * length)
}

/// The size of a program that has ended, up to when it began to fall.
pub fn before_shutdown(points: &[Resident], tick: f64) -> &[Resident] {
    let end = points.last().map_or(0.0, |last| last.seconds);
    let late = points.partition_point(|it| it.seconds < end - longest_shutdown(end, tick));
    let size = |point: usize| points[point].anonymous + points[point].writable;
    let top = (late.saturating_sub(1)..points.len()).max_by(|&a, &b| size(a).total_cmp(&size(b)));
    &points[..top.map_or(0, |top| top + 1)]
}

impl Courses {
    /// The history of a program that has ended, up to when it began to free what had grown, and the
    /// sites that it freed. `None` if it did no such thing.
    pub fn before_shutdown(&self) -> Option<(Self, Vec<usize>)> {
        let (start, end) = (*self.times.first()?, *self.times.last()?);
        let at = |time: f64| self.times.partition_point(|&it| it <= time).saturating_sub(1);
        let share = |share: f64| at(start + share * (end - start));
        let marks = [share(0.25), share(0.5), at(end - longest_shutdown(end - start, self.tick))];
        let crests =
            self.sites.iter().enumerate().filter_map(|(site, it)| Some((site, crest(it, marks)?)));
        let (freed, crests): (Vec<_>, Vec<_>) = crests.unzip();
        let last = crests.into_iter().min()?;
        let sites = self.sites.iter().map(|course| until(course, last)).collect();
        let (intervals, times) = (self.intervals[..last].to_vec(), self.times[..=last].to_vec());
        Some((Self { intervals, times, tick: self.tick, sites }, freed))
    }
}

/// The last point of a site that rose through the run, if it fell after that.
fn crest(course: &Course, [early, half, late]: [usize; 3]) -> Option<usize> {
    let levels = &course.levels;
    let top = (late..levels.len()).max_by(|&a, &b| levels[a].total_cmp(&levels[b]))?;
    let gain = levels[top] - levels[early];
    let mut high = 0.0;
    let deepest = levels[early..top].iter().fold(0.0, |deepest, &level| {
        high = level.max(high);
        (high - level).max(deepest)
    });
    let rose = levels[early] <= levels[half] && levels[half] < levels[top] && high <= levels[top];
    let fell = levels[top] - levels[levels.len() - 1] > FALL * gain;
    (rose && fell && deepest < FALL * gain).then_some(top)
}

/// The ages of the blocks that were freed after point `last` are not known. They are taken to be as old
/// as its levels allow.
fn until(course: &Course, last: usize) -> Course {
    let (levels, level) = (course.levels[..=last].to_vec(), course.levels[last]);
    let mut survivors = course.survivors[..=last].to_vec();
    let mut live = course.live;
    if level > live.bytes {
        let mut floor = level;
        for (point, survivor) in survivors.iter_mut().enumerate().rev() {
            let before = point.checked_sub(1).map_or(0.0, |it| levels[it].min(floor));
            (*survivor, floor) = (floor - before, before);
        }
        let share = level / course.most.bytes.max(level);
        let samples = (share * course.most.samples as f64).round() as i64;
        live = Amount { bytes: level, objects: (share * course.most.objects).round(), samples };
    }
    Course { levels, survivors, live, ..*course }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::{
        model::{Amount, SECOND},
        trend::{Courses, History},
    };

    /// A block is made in each of 40 seconds, and all are freed at the end of that one.
    fn freed_at(second: u64) -> Courses {
        let (mut history, block) = (History::new(Duration::from_secs(1)), Amount::block(100, 1.0));
        for now in 0..40 {
            history.allocated(0, now * SECOND, block);
            (0..=now).filter(|_| now == second).for_each(|it| history.freed(0, it * SECOND, block));
            history.tick((now + 1) * SECOND, 0);
        }
        history.courses(1, 40 * SECOND + 1, 0)
    }

    #[test]
    fn only_a_fall_at_the_very_end_is_a_shutdown() {
        let (courses, freed) = freed_at(39).before_shutdown().unwrap();
        let site = &courses.sites[0];
        assert_eq!((freed, courses.times.last(), site.live.samples), (vec![0], Some(&39.0), 39));
        assert_eq!(site.survivors[1..], [100.0; 39]);
        assert!(
            freed_at(30).before_shutdown().is_none() && freed_at(99).before_shutdown().is_none()
        );
    }
}
