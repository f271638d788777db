//! Verdicts and growth rates from survivors and the process's growth.

use super::{Evidence, Witness};
use crate::{
    model::{SiteIndex, Verdict},
    units,
};

/// The least time, and the fewest separate windows with survivors, behind `leaking`.
pub const LEAST_SECONDS: f64 = 15.0;
pub const LEAST_MOMENTS: usize = 8;

#[derive(Clone, Debug)]
pub struct Judgement {
    pub site: SiteIndex,
    pub verdict: Verdict,
    pub reason: String,
    pub bytes_per_second: f64,
    pub uncertainty: f64,
}

/// `slowdown` is how many times slower the target runs in a window. `other_growth` is the bytes
/// per second that traced mappings account for.
pub fn judge(
    evidence: &[Evidence],
    witness: &Witness,
    slowdown: f64,
    other_growth: f64,
) -> Vec<Judgement> {
    let mut judgements: Vec<_> = evidence.iter().map(by_survivors).collect();
    let claims = judgements
        .iter()
        .zip(evidence)
        .filter(|(judgement, _)| judgement.verdict == Verdict::Leaking);
    let claimed: f64 =
        claims.clone().map(|(judgement, site)| judgement.bytes_per_second * site.footprint).sum();
    let Some((_, largest)) =
        claims.max_by(|a, b| a.0.bytes_per_second.total_cmp(&b.0.bytes_per_second))
    else {
        return judgements;
    };
    // The start is left out, where warming up would pass for growth.
    let seconds = 0.8 * largest.seconds;
    let (resident, writable) = (witness.resident(seconds), witness.writable(seconds));
    let seen = [resident, writable].map(|slope| if slope.is_rising() { slope.rate } else { 0.0 });
    let confirmed = seen[0].max(seen[1]) >= 0.4 * claimed;
    // A leak that is paced by the target's work, not by the clock, slows down in a window. The
    // real growth, where it is steady, corrects for that and for the noise of few samples.
    let is_steady = resident.uncertainty < 0.15 * resident.rate;
    let scale = (resident.rate - other_growth.max(0.0)) / claimed;
    let least = (1.0 - largest.noise).max(0.5);
    let scale =
        if is_steady && scale >= least { scale.min(slowdown * (1.0 + largest.noise)) } else { 1.0 };
    for judgement in judgements.iter_mut().filter(|judgement| judgement.verdict == Verdict::Leaking)
    {
        if confirmed {
            let by_windows = judgement.bytes_per_second;
            judgement.bytes_per_second *= scale;
            judgement.uncertainty =
                judgement.uncertainty.max((judgement.bytes_per_second - by_windows).abs());
            judgement.reason +=
                &format!(", and the process grows by {}/s", units::bytes(seen[0].max(seen[1])));
        } else {
            judgement.verdict = Verdict::Suspect;
            judgement.reason += ", but the process doesn't grow to match";
        }
    }
    judgements
}

fn by_survivors(site: &Evidence) -> Judgement {
    let [old, middle, young] = site.bytes;
    let (alive, moments) = (old + middle + young, site.moments.iter().sum::<usize>());
    let mortal = site.dead_bytes > 0.25 * alive;
    // Where many blocks die in time, the young ones may yet do so.
    let rate = if mortal { 1.5 * (old + middle) } else { alive } / site.seconds.max(1.0);
    let stopped = site.quiet_seconds
        > (8.0 * site.seconds / moments.max(1) as f64).clamp(10.0, 10f64.max(site.seconds / 2.0));
    let dies_out =
        mortal && (old < 0.6 * middle || site.lifetime > site.seconds / 6.0 || site.moments[0] < 2);
    let piling = format!("blocks from {moments} separate moments are still intact");
    let (verdict, reason) = if stopped && moments > 0 {
        (
            Verdict::Stable,
            format!("no block has survived a window in the last {:.0} s", site.quiet_seconds),
        )
    } else if site.seconds < LEAST_SECONDS {
        (
            Verdict::Unknown,
            format!("seen in windows for {:.0} s; a verdict takes {LEAST_SECONDS} s", site.seconds),
        )
    } else if dies_out {
        (
            Verdict::Stable,
            format!("its blocks outlive windows, but die after about {:.0} s", site.lifetime),
        )
    } else if moments < LEAST_MOMENTS / 2 {
        (Verdict::Unknown, format!("too few of its blocks have survived a window: {moments}"))
    } else if site.fresh < 0.35 && moments >= LEAST_MOMENTS {
        (Verdict::Unknown, format!("{piling}, but in memory that the site had used before"))
    } else if moments < LEAST_MOMENTS || site.moments.iter().any(|&count| count < 2) {
        (Verdict::Suspect, format!("{piling}, too few to be sure"))
    } else if site.replacements >= 0.4 {
        (Verdict::Suspect, format!("{piling}, but they look alike and replace older ones"))
    } else {
        (Verdict::Leaking, piling)
    };
    let grows = matches!(verdict, Verdict::Leaking | Verdict::Suspect);
    let bytes_per_second = if grows { rate } else { 0.0 };
    let uncertainty = rate * if grows { site.noise } else { 1.0 };
    Judgement { site: site.site, verdict, reason, bytes_per_second, uncertainty }
}
