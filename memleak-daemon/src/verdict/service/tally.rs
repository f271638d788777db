//! Judges one site or type by all the lives that could have shown it.

use super::{
    life::{Life, Role},
    splice::{self, Course},
};
use crate::{
    model::Verdict,
    verdict::{
        decide::{Judgement, decide},
        evidence::Loss,
        reading::{Doubt, Rate, Reading},
    },
};

/// What this share of the watched processes shows is taken to be true of the others too.
const COMMON: f64 = 0.5;
/// A life is whole at this share of the usual span.
const WHOLE: f64 = 0.7;
/// A process's last point may show it shutting down, and its last two if it has more than so many.
const MANY_POINTS: usize = 8;

/// What one life shows of it.
pub struct Part<'a> {
    pub life: &'a Life,
    pub verdict: Verdict,
    pub reason: &'a str,
    pub rate: Rate,
    /// Whether a scan found it unreachable, which no warming up explains.
    pub is_lost: bool,
    /// Its live bytes at these times. No bytes stand for zeros, and no times for an unknown course.
    pub series: (&'a [f64], &'a [u64]),
}

pub struct Tally {
    /// With the rate of an average process.
    pub judgement: Judgement,
    /// Whether the processes that are not watched can be taken to be like the others.
    pub is_common: bool,
}

impl<'a> Part<'a> {
    /// Of a life that had none of it. That is rest if the life as a whole could be judged.
    pub fn absent(life: &'a Life, times: &'a [f64]) -> Self {
        let verdict = life.report.trend.verdict.max(Verdict::Stable);
        Self {
            life,
            verdict,
            reason: "",
            rate: Rate::within(0.0, 0.0),
            is_lost: false,
            series: (times, &[]),
        }
    }

    fn course(&self) -> Course {
        let (times, bytes) = self.series;
        let level =
            |(place, &time): (usize, &f64)| (time, bytes.get(place).map_or(0.0, |&it| it as f64));
        let cut =
            usize::from(self.life.has_exited()) * (1 + usize::from(times.len() > MANY_POINTS));
        times[..times.len().saturating_sub(cut)].iter().enumerate().map(level).collect()
    }
}

/// What the lives show that were too short to speak for themselves.
pub fn spliced(role: &Role, parts: &[Part], block: f64) -> Reading {
    let is_whole =
        |life: &Life| life.has_exited() || role.lifespan.is_some_and(|it| life.age >= WHOLE * it);
    let short = parts.iter().filter(|it| !role.trusts(it.life) && is_whole(it.life));
    splice::read(&Vec::from_iter(short.map(Part::course).filter(splice::counts)), block)
}

/// `doubt` weighs the growth that only splicing shows.
pub fn tally(
    role: &Role,
    parts: &[Part],
    block: f64,
    doubt: impl Fn(Rate) -> Option<&'static str>,
) -> Tally {
    let mut reading = spliced(role, parts, block);
    reading.doubts.extend(doubt(reading.rate).map(|why| Doubt::Growth(why.to_owned())));
    let pooled = Tally { judgement: decide(reading, Loss::default()), is_common: true };
    own(role, parts)
        .filter(|own| own.judgement.verdict <= pooled.judgement.verdict)
        .unwrap_or(pooled)
}

/// The gravest of the verdicts that processes have earned by themselves.
fn own(role: &Role, parts: &[Part]) -> Option<Tally> {
    let trusted = parts.iter().filter(|it| it.is_lost || role.trusts(it.life));
    let verdict = trusted.clone().map(|it| it.verdict).min()?;
    let showing = Vec::from_iter(trusted.clone().filter(|it| it.verdict == verdict));
    let (count, judged) =
        (showing.len(), trusted.filter(|it| it.verdict != Verdict::Unknown).count().max(1));
    let is_common = count as f64 >= COMMON * judged as f64 && (count > 1 || judged == 1);
    let running = showing.iter().filter(|it| !it.life.has_exited()).count().max(1);
    let share = match is_common {
        true => count as f64 / judged.max(count) as f64,
        false => (running as f64 / role.processes as f64).min(1.0),
    };
    let mean = |figure: fn(Rate) -> f64| {
        share * showing.iter().map(|it| figure(it.rate)).sum::<f64>() / count as f64
    };
    let rate = match showing.iter().any(|it| it.rate.at_least) {
        true => Rate::at_least(mean(|it| it.value)),
        false => Rate::within(mean(|it| it.value), mean(|it| it.uncertainty.unwrap_or(0.0))),
    };
    let reason =
        showing.iter().rev().map(|it| it.reason).find(|it| !it.is_empty()).unwrap_or_default();
    let reason = match showing[..] {
        _ if verdict > Verdict::Suspect || parts.len() == 1 => reason.to_owned(),
        [one] => format!("{reason} (in process {})", one.life.report.pid),
        _ => format!("{reason} (in {count} of {judged} processes)"),
    };
    (verdict != Verdict::Unknown || role.lifespan.is_none())
        .then_some(Tally { judgement: Judgement { verdict, reason, rate }, is_common })
}
