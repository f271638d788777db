//! Sets what the survivors show against the growth of the process.

use super::survivors::{self, LEAST_SECONDS};
use crate::{
    trend::{Resident, Slope},
    units,
    verdict::{
        reading::{Doubt, Rate, Reading, Sign},
        resident::{WARM_UP, series},
    },
    window::{Horizon, Survival},
};

/// Resident memory is steady enough to measure a leak by if its slope is known to this share, and
/// is this many times what mappings account for.
const STEADY: (f64, f64) = (0.15, 2.0);
/// A leak that takes over a freed block, and doesn't write to it, makes that look alive. So claims
/// fall if the process grows by less than this share of them: all, those of sites that also free,
/// and those without which the rest explain most of the growth.
const MATCHES_ANY: f64 = 0.4;
const MATCHES_MORTAL: f64 = 0.8;
const MATCHES_NEEDLESS: f64 = 0.65;
const MOST: f64 = 0.8;
/// Resident memory corrects a rate downwards only by this factor: blocks may go untouched.
const LEAST_SCALE: f64 = 0.5;
/// A target that spends less than this share of a window in the probes works at nearly its usual
/// pace. Past it the estimate is too rough, and a descheduled target lowers it, to set any bound.
const SMALL_STALL: f64 = 0.25;

/// Memory comes in pages and steps, so only this share of what it has lately gained is a sure rate.
const SURE_SHARE: f64 = 0.6;

/// What the windows are compared with.
pub struct Witness<'a> {
    pub resident: &'a [Resident],
    pub now: f64,
    /// Whether resident memory keeps growing, however unevenly.
    pub grows: bool,
    /// The bytes a second that traced mappings account for.
    pub by_mappings: f64,
    /// The share of a window that the target spends in the probes.
    pub stalled: f64,
}

/// How fast the process itself swells, in bytes a second.
#[derive(Clone, Copy)]
struct Swelling {
    /// In resident memory or address space, whichever is more; zero unless it is sure.
    seen: f64,
    /// In resident memory that mappings don't account for, if that is steady enough to measure by.
    steady: Option<f64>,
}

impl Witness<'_> {
    /// The least that a site's rate can be, given the least that windows show. They also count
    /// blocks that were freed unseen, so only what the process has lately gained is sure.
    fn at_least(&self, low: f64, site: &Survival) -> Rate {
        let gain = |figure| match series(self.resident, self.now - site.seconds / 2.0, figure)[..] {
            [first, .., last] => (last.1 - first.1) / (last.0 - first.0),
            _ => 0.0,
        };
        let gained = gain(|it| it.anonymous).max(gain(|it| it.writable)).max(0.0);
        Rate::at_least(low.min(SURE_SHARE * gained / site.footprint))
    }

    fn over(&self, seconds: f64) -> Swelling {
        let since = self.now - (1.0 - WARM_UP) * seconds;
        let slope = |figure| Slope::of(&series(self.resident, since, figure)).unwrap_or_default();
        let (resident, writable) = (slope(|it| it.anonymous), slope(|it| it.writable));
        let sure = |slope: Slope| if slope.is_rising() { slope.rate } else { 0.0 };
        let is_steady = resident.uncertainty < STEADY.0 * resident.rate
            && resident.rate > STEADY.1 * self.by_mappings;
        Swelling {
            seen: sure(resident).max(sure(writable)),
            steady: is_steady.then_some(resident.rate - self.by_mappings.max(0.0)),
        }
    }
}

type Claim<'a> = (&'a mut Reading, &'a Survival);

/// A reading for each of the horizon's sites.
pub fn read(horizon: &Horizon, witness: &Witness) -> Vec<Reading> {
    let mut readings: Vec<_> = horizon.sites.iter().map(survivors::read).collect();
    let (mut claims, mut others): (Vec<Claim>, Vec<Claim>) =
        readings.iter_mut().zip(&horizon.sites).partition(|(reading, _)| reading.is_firm());
    let largest = claims.iter().max_by(|a, b| a.0.rate.value.total_cmp(&b.0.rate.value));
    let swelling = witness.over(largest.map_or(horizon.seconds, |(_, site)| site.seconds));
    if !claims.is_empty() {
        others.extend(confirm(&mut claims, swelling));
    } else if horizon.seconds >= LEAST_SECONDS && (swelling.steady.is_some() || witness.grows) {
        // With growth to explain and no proof, the sites whose few survivors have all lasted.
        let lasts =
            |(reading, site): &mut Claim| reading.sign != Sign::Rests && survivors::lasts(site);
        for (reading, site) in others.extract_if(.., lasts) {
            reading.sign = Sign::Wavers;
            reading.reason =
                "its few blocks that survived a window are all intact, and the process grows"
                    .into();
            bound(reading, site, witness);
        }
    }
    calibrate(claims, swelling, witness);
    let growing = others.into_iter().filter(|(reading, _)| reading.rate.value > 0.0);
    growing.for_each(|(reading, site)| bound(reading, site, witness));
    readings
}

/// The bytes a second that the allocator would need for these claims.
fn claimed(claims: &[Claim]) -> f64 {
    claims.iter().map(|(reading, site)| reading.rate.value * site.footprint).sum()
}

/// Takes out the claims that the process's growth does not bear out, and returns them.
fn confirm<'a>(claims: &mut Vec<Claim<'a>>, Swelling { seen, .. }: Swelling) -> Vec<Claim<'a>> {
    let mut fallen = Vec::new();
    let mut doubt = |claims: &mut Vec<Claim<'a>>, why: &str, test: &dyn Fn(&Claim) -> bool| {
        for claim in claims.extract_if(.., |claim| test(claim)) {
            claim.0.doubts.push(Doubt::Growth(why.to_owned()));
            fallen.push(claim);
        }
    };
    if seen < MATCHES_ANY * claimed(claims) {
        doubt(claims, "the process doesn't grow to match", &|_| true);
    } else if claims.len() > 1 && seen < MATCHES_MORTAL * claimed(claims) {
        let why = "other sites account for the process's growth";
        doubt(claims, why, &|claim| claim.1.dead_bytes > 0.0);
    }
    let total = claimed(claims);
    if seen < MATCHES_NEEDLESS * total {
        let is_needless =
            |claim: &Claim| total - claimed(std::slice::from_ref(claim)) >= MOST * seen;
        doubt(claims, "another site could account for the process's growth", &is_needless);
    }
    for (reading, _) in claims {
        reading.reason += &format!(", and the process grows by {}/s", units::bytes(seen));
    }
    fallen
}

/// The 95% interval of a rate that rests on a count of moments.
fn interval(value: f64, site: &Survival) -> (f64, f64) {
    let half = survivors::noise(site) / 2.0;
    (value * (1.0 - half).max(0.1).powi(2), value * (1.0 + half).powi(2))
}

/// A leak that is paced by the target's work, and not by the clock, slows down in a window. So with
/// nothing to check them against, the windows show only the least that a rate can be.
fn bound(reading: &mut Reading, site: &Survival, witness: &Witness) {
    let (low, high) = interval(reading.rate.value, site);
    let within =
        Rate::within(reading.rate.value, high / (1.0 - witness.stalled) - reading.rate.value);
    let is_bounded = witness.stalled < SMALL_STALL && !witness.grows && within.is_positive();
    reading.rate = if is_bounded { within } else { witness.at_least(low, site) };
}

/// The real growth, where it is steady, corrects for that, and for the noise of few samples.
fn calibrate(claims: Vec<Claim>, swelling: Swelling, witness: &Witness) {
    let total = claimed(&claims);
    let noise = claims.iter().map(|(_, site)| survivors::noise(site)).fold(f64::MAX, f64::min);
    let slowdown =
        if witness.stalled < SMALL_STALL { 1.0 / (1.0 - witness.stalled) } else { f64::MAX };
    let plausible = (1.0 - noise).max(LEAST_SCALE)..=slowdown * (1.0 + noise);
    let scale = swelling.steady.map(|rate| rate / total).filter(|scale| plausible.contains(scale));
    let alone = claims.len() == 1;
    for (reading, site) in claims {
        let by_windows = reading.rate.value;
        let (low, high) = interval(by_windows, site);
        let value = by_windows * scale.unwrap_or(1.0);
        let within = match scale {
            // The interval reaches from the one figure to the other.
            Some(_) if alone => {
                Rate::within(value, (value - by_windows).abs().max(STEADY.0 * value))
            }
            _ => {
                let by_growth = by_windows * swelling.seen / total;
                Rate::within(value, (value - low.min(SURE_SHARE * by_growth)).max(high - value))
            }
        };
        let is_bounded = scale.is_some() || swelling.seen * by_windows <= high * total;
        reading.rate =
            if is_bounded && within.is_positive() { within } else { witness.at_least(low, site) };
    }
}
