//! Reads one site's or type's course through many short lives.
//!
//! Every worker grows as it starts, so the start of each life is left out. The rest is read in two
//! halves: a leak gains as much in the second as in the first, and a worker that warms up gains less.

use crate::{
    model::trend::span,
    trend::median,
    verdict::reading::{Rate, Reading, Sign},
};

pub const FEWEST_LIVES: usize = 3;
/// A life counts with so many points, over so many seconds.
const LEAST_LIFE: (usize, f64) = (4, 1.5);
/// The share of each life that is left out, and how much of the first half's pace the second must then
/// keep: as measured, and with its error. The later a curve is cut, the straighter it looks.
const CUTS: [(f64, f64, f64); 2] = [(0.25, 0.65, 0.85), (0.5, 0.8, 0.95)];
/// With a second half this many times as fast as the first, it is a step at some age, and no slope.
const SUDDEN: f64 = 4.0;
/// In all lives together. Fewer are gained by chance in some type or other.
const FEWEST_BLOCKS: f64 = 24.0;
/// A rate is beyond chance at this many times its uncertainty, or if so many lives gain and none loses.
const SURE: (f64, usize) = (2.0, 4);
/// It is too if more lives than that, and this share of them, gain in both halves.
const NEARLY_ALL: f64 = 0.75;
const LEAST_ERROR: f64 = 0.02;

/// The seconds and the bytes of one life.
pub type Course = Vec<(f64, f64)>;

pub fn counts(course: &Course) -> bool {
    course.len() >= LEAST_LIFE.0 && course[course.len() - 1].0 - course[0].0 >= LEAST_LIFE.1
}

/// What each life gained in each half, and how long a half took.
struct Halves(Vec<([f64; 2], f64)>);

impl Halves {
    fn of(courses: &[Course], cut: f64) -> Self {
        let each = |course: &Course| {
            let (start, end) = (course[0].0, course[course.len() - 1].0);
            let half = (1.0 - cut) * (end - start) / 2.0;
            let [a, b, c] = [2.0, 1.0, 0.0].map(|halves| level(course, end - halves * half));
            ([b - a, c - b], half)
        };
        Self(courses.iter().map(each).collect())
    }

    /// The mean over the lives of a figure, for each second of a half.
    fn rate(&self, figure: fn([f64; 2]) -> f64) -> Rate {
        let (count, time) = (self.0.len() as f64, self.0.iter().map(|it| it.1).sum::<f64>());
        let value = self.0.iter().map(|it| figure(it.0)).sum::<f64>() / time;
        let squares: f64 = self.0.iter().map(|it| (figure(it.0) - value * it.1).powi(2)).sum();
        let student = 2.0 + 2.4 / (count - 1.0) + 4.5 / (count - 1.0).powi(2);
        Rate::within(
            value,
            (student * (squares * count / (count - 1.0)).sqrt() / time).hypot(LEAST_ERROR * value),
        )
    }
}

/// Between its points, with no lone spike.
fn level(course: &Course, time: f64) -> f64 {
    let smooth = |place: usize| match course.get(place.wrapping_sub(1)..place + 2) {
        Some([a, b, c]) => median(&mut [a.1, b.1, c.1]),
        _ => course[place].1,
    };
    let next = course.partition_point(|point| point.0 < time).clamp(1, course.len() - 1);
    let (from, to) = (course[next - 1].0, course[next].0);
    let share = if to > from { (time - from) / (to - from) } else { 1.0 };
    smooth(next - 1) + share * (smooth(next) - smooth(next - 1))
}

/// The rate is one process's. Each of the `courses` [`counts`], and has blocks of about `block` bytes.
pub fn read(courses: &[Course], block: f64) -> Reading {
    if courses.len() < FEWEST_LIVES {
        return Reading::new(Sign::Unseen, format!("a verdict takes {FEWEST_LIVES} whole lives"));
    }
    let [first, second] = CUTS.map(|cut| read_after(courses, block, cut));
    if second.sign == Sign::Piles && first.sign != Sign::Piles { second } else { first }
}

fn read_after(courses: &[Course], block: f64, (cut, least, pace): (f64, f64, f64)) -> Reading {
    let halves = Halves::of(courses, cut);
    let (early, late) = (halves.rate(|it| it[0]), halves.rate(|it| it[1]));
    let (rate, change) = (halves.rate(|it| (it[0] + it[1]) / 2.0), halves.rate(|it| it[1] - it[0]));
    let gains = halves.0.iter().map(|it| it.0[0] + it.0[1]);
    let gainers = gains.clone().filter(|&gain| gain > 0.0).count();
    let never_falls = halves.0.iter().all(|it| it.0[0].min(it.0[1]) >= 0.0);
    let steady = halves.0.iter().filter(|it| it.0[0].min(it.0[1]) > 0.0).count();
    let is_sure = rate.value > SURE.0 * rate.uncertainty.unwrap_or(0.0)
        || never_falls && gainers >= SURE.1
        || steady > SURE.1 && steady as f64 >= NEARLY_ALL * courses.len() as f64;
    let lives = courses.len();
    let rest = |reason: String| Reading {
        rate: Rate::within(0.0, rate.high().abs()),
        ..Reading::new(Sign::Rests, reason)
    };
    if gains.sum::<f64>() < FEWEST_BLOCKS * block || !rate.is_positive() || !is_sure {
        return rest(format!("did not keep growing in {lives} lives"));
    } else if late.value < least * early.value || late.value > SUDDEN * early.value {
        return rest(format!("grew for a part of each of {lives} lives, as in warming up"));
    }
    let time = span(halves.0.iter().map(|it| 2.0 * it.1).sum::<f64>() / (1.0 - cut));
    let reason = format!("grew until the end in {gainers} of {lives} lives, over {time} in all");
    match change.high() >= (pace - 1.0) * early.value {
        true => Reading { rate, ..Reading::new(Sign::Piles, reason) },
        false => Reading { rate, ..Reading::new(Sign::Wavers, reason + ", but ever more slowly") },
    }
}
