//! Verdicts and growth rates from survivors and the process's growth.

use super::{Evidence, Horizon, Witness};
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

/// How the process itself grows, in bytes per second.
#[derive(Clone, Copy)]
struct Growth {
    /// In resident memory or address space, whichever is more; zero unless it is sure.
    seen: f64,
    /// In resident memory that mappings don't account for, if that is steady enough to measure by.
    steady: Option<f64>,
}

impl Growth {
    fn over(seconds: f64, witness: &Witness, by_mappings: f64) -> Self {
        // The start is left out, where warming up would pass for growth.
        let (resident, writable) =
            (witness.resident(0.8 * seconds), witness.writable(0.8 * seconds));
        let [first, second] =
            [resident, writable].map(|slope| if slope.is_rising() { slope.rate } else { 0.0 });
        let is_steady =
            resident.uncertainty < 0.15 * resident.rate && resident.rate > 2.0 * by_mappings;
        Self {
            seen: first.max(second),
            steady: is_steady.then_some(resident.rate - by_mappings.max(0.0)),
        }
    }
}

#[derive(Default)]
pub struct Findings {
    pub judgements: Vec<Judgement>,
    /// Steady growth, in bytes per second, that no site is `leaking` to account for.
    pub unexplained: Option<f64>,
}

/// The first horizon gives the verdicts, and a later one can only show a leak that it missed.
///
/// `slowdown` is how many times slower the target runs in a window. `by_mappings` is the bytes per
/// second that traced mappings account for.
pub fn judge(horizons: &[Horizon], witness: &Witness, slowdown: f64, by_mappings: f64) -> Findings {
    let Some((first, recent)) = horizons.split_first() else { return Findings::default() };
    let mut whole = judge_within(first, witness, slowdown, by_mappings);
    for horizon in recent {
        let later = judge_within(horizon, witness, slowdown, by_mappings).judgements;
        for ((known, late), site) in whole.judgements.iter_mut().zip(later).zip(&first.sites) {
            // One cycle of a slow batch looks like a leak, from close up.
            let outlasts = horizon.seconds >= 3.0 * site.lifetime;
            if late.verdict == Verdict::Leaking && known.verdict != Verdict::Leaking && outlasts {
                (*known, whole.unexplained) = (late, None);
            }
        }
    }
    whole
}

fn judge_within(horizon: &Horizon, witness: &Witness, slowdown: f64, by_mappings: f64) -> Findings {
    let &Horizon { seconds, sites: ref evidence } = horizon;
    let mut sites: Vec<_> = evidence.iter().map(|site| (by_survivors(site), site)).collect();
    let mut claims: Vec<_> =
        sites.iter_mut().filter(|(judgement, _)| judgement.verdict == Verdict::Leaking).collect();
    let largest =
        claims.iter().max_by(|a, b| a.0.bytes_per_second.total_cmp(&b.0.bytes_per_second));
    let mut unexplained = None;
    if let Some(&&mut (_, largest)) = largest {
        let growth = Growth::over(largest.seconds, witness, by_mappings);
        confirm(&mut claims, growth);
        calibrate(&mut claims, growth, slowdown, largest.noise);
    } else if seconds >= LEAST_SECONDS {
        let growth = Growth::over(seconds, witness, by_mappings);
        unexplained = growth.steady;
        unexplained.inspect(|_| suspect(&mut sites, growth, slowdown));
    }
    Findings {
        judgements: sites.into_iter().map(|(judgement, _)| judgement).collect(),
        unexplained,
    }
}

type Claim<'a, 'b> = &'a mut (Judgement, &'b Evidence);

/// The bytes per second that the allocator would need for these claims.
fn claimed(claims: &[Claim]) -> f64 {
    claims.iter().map(|(judgement, site)| judgement.bytes_per_second * site.footprint).sum()
}

fn confirm(claims: &mut Vec<Claim>, growth: Growth) {
    let total = claimed(claims);
    // A leak that takes over a freed block, and doesn't write to it, makes it look alive.
    if growth.seen < 0.4 * total {
        doubt(claims, "the process doesn't grow to match", |_| true);
    } else if claims.len() > 1 && growth.seen < 0.8 * total {
        doubt(claims, "other sites account for the process's growth", |claim| {
            claim.1.dead_bytes > 0.0
        });
    }
    let total = claimed(claims);
    if growth.seen < 0.65 * total {
        let is_needless =
            |claim: &Claim| total - claimed(std::slice::from_ref(claim)) >= 0.8 * growth.seen;
        doubt(claims, "another site could account for the process's growth", is_needless);
    }
    for (judgement, _) in claims {
        judgement.reason += &format!(", and the process grows by {}/s", units::bytes(growth.seen));
    }
}

/// Withdraws the claims that pass `test`.
fn doubt(claims: &mut Vec<Claim>, why: &str, test: impl Fn(&Claim) -> bool) {
    for (judgement, _) in claims.extract_if(.., |claim| test(claim)) {
        judgement.verdict = Verdict::Suspect;
        judgement.reason += &format!(", but {why}");
    }
}

/// A leak that is paced by the target's work, not by the clock, slows down in a window. The real
/// growth, where it is steady, corrects for that and for the `noise` of few samples.
fn calibrate(claims: &mut [Claim], growth: Growth, slowdown: f64, noise: f64) {
    let total = claimed(claims);
    let scale =
        growth.steady.map(|rate| rate / total).filter(|&scale| scale >= (1.0 - noise).max(0.5));
    let scale = scale.map_or(1.0, |scale| scale.min(slowdown * (1.0 + noise)));
    for (judgement, _) in claims {
        let by_windows = judgement.bytes_per_second;
        if scale * total < growth.seen / 3.0 {
            judgement.reason +=
                "; that is far more than the windows show, so its rate is a lower bound";
        }
        judgement.bytes_per_second *= scale;
        judgement.uncertainty =
            judgement.uncertainty.max((judgement.bytes_per_second - by_windows).abs());
    }
}

/// With growth to explain and no proof, names the sites whose few survivors have all lasted.
fn suspect(sites: &mut [(Judgement, &Evidence)], growth: Growth, slowdown: f64) {
    let lasts = |site: &Evidence| {
        site.dead_bytes == 0.0 && site.fresh >= 0.35 && site.moments.iter().sum::<usize>() >= 2
    };
    let mut claims: Vec<_> = sites
        .iter_mut()
        .filter(|(judgement, site)| judgement.verdict != Verdict::Stable && lasts(site))
        .collect();
    for (judgement, site) in &mut claims {
        judgement.verdict = Verdict::Suspect;
        judgement.bytes_per_second = site.bytes.iter().sum::<f64>() / site.seconds.max(1.0);
        judgement.reason = format!(
            "its few blocks that survived a window are all intact, and the process grows by {}/s",
            units::bytes(growth.seen)
        );
    }
    calibrate(&mut claims, growth, slowdown, 1.0);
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
    let (verdict, reason) = if stopped && moments >= LEAST_MOMENTS / 2 {
        (
            Verdict::Stable,
            format!("no block has survived a window in the last {:.0} s", site.quiet_seconds),
        )
    } else if site.seconds < LEAST_SECONDS {
        (
            Verdict::Unknown,
            format!("seen in windows for {:.0} s; a verdict takes {LEAST_SECONDS} s", site.seconds),
        )
    } else if dies_out && site.deaths + moments >= LEAST_MOMENTS / 2 {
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
    } else if site.hidden_dead_bytes >= 0.5 * alive {
        (Verdict::Suspect, format!("{piling}, but as many seem to have been freed unseen"))
    } else if site.replacements >= 0.4 && (site.dead_bytes > 0.0 || moments < 4 * LEAST_MOMENTS) {
        (Verdict::Suspect, format!("{piling}, but they look alike and replace older ones"))
    } else {
        (Verdict::Leaking, piling)
    };
    let grows = matches!(verdict, Verdict::Leaking | Verdict::Suspect);
    let bytes_per_second = if grows { rate } else { 0.0 };
    let uncertainty = rate * if grows { site.noise } else { 1.0 };
    Judgement { site: site.site, verdict, reason, bytes_per_second, uncertainty }
}
