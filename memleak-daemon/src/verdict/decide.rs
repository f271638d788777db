//! The one place where a verdict is made.

use super::{
    evidence::Loss,
    reading::{Doubt, Rate, Reading, Sign},
};
use crate::{
    model::{Site, Verdict},
    units,
};

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub rate: Rate,
}

impl Judgement {
    pub fn enter(self, site: &mut Site) {
        (site.verdict, site.trend.reason) = (self.verdict, self.reason);
        site.growth_bytes_per_second = self.rate.value;
        site.trend.growth_uncertainty_bytes_per_second = self.rate.uncertainty;
        site.trend.growth_is_lower_bound = self.rate.at_least;
    }
}

/// The sign gives the verdict, a doubt lowers it, and memory that a scan found lost outranks both.
pub fn decide(Reading { sign, reason, rate, doubts, .. }: Reading, loss: Loss) -> Judgement {
    let indistinct = Doubt::Growth("its rate can't be told from zero".to_owned());
    let mut doubts = doubts.into_iter().chain((!rate.is_positive()).then_some(indistinct));
    let lowered = doubts.find_map(|doubt| match (sign, doubt) {
        (Sign::Piles, Doubt::Growth(why)) => Some((Verdict::Suspect, why)),
        (Sign::Rests, Doubt::Rest(why)) | (Sign::Rests | Sign::Wavers, Doubt::Sight(why)) => {
            Some((Verdict::Unknown, why))
        }
        _ => None,
    });
    let (by_growth, reason) = match (lowered, sign) {
        (Some((verdict, why)), _) => (verdict, format!("{reason}; but {why}")),
        (None, Sign::Piles) => (Verdict::Leaking, reason),
        (None, Sign::Wavers) => (Verdict::Suspect, reason),
        (None, Sign::Rests) => (Verdict::Stable, reason),
        (None, Sign::Unseen) => (Verdict::Unknown, reason),
    };
    let found = || format!("a scan found no path to {}", units::bytes(loss.bytes as f64));
    let (verdict, reason) = match (loss, by_growth) {
        (Loss { bytes: 0, .. }, _) => (by_growth, reason),
        (_, Verdict::Leaking) | (Loss { proven: false, .. }, Verdict::Suspect) => {
            (by_growth, format!("{reason}; {}", found()))
        }
        (Loss { proven: true, .. }, _) => (Verdict::Leaking, found()),
        _ => (Verdict::Suspect, format!("{}, unless a register holds it", found())),
    };
    Judgement { verdict, reason, rate }
}
