//! Reads one site's survivors.

use crate::{
    verdict::reading::{Rate, Reading, Sign},
    window::Survival,
};

/// The least time, and the fewest separate windows with survivors, behind a leak. Half as many
/// windows show nothing at all.
pub const LEAST_SECONDS: f64 = 15.0;
pub const LEAST_MOMENTS: usize = 8;
/// Each third of the time must have this many of them, or the growth was an episode.
const MOMENTS_IN_A_THIRD: usize = 2;
/// A site whose dead survivors come to this share of the living frees its blocks in time.
const MORTAL: f64 = 0.25;
/// Its blocks die out if the oldest third has less than this share of the next, or if they live
/// for more than this share of the time, which is too long to have seen the old ones go.
const DYING: (f64, f64) = (0.6, 1.0 / 6.0);
/// Survivors have stopped coming after this many of their usual waits, and this many seconds.
const QUIET: (f64, f64) = (8.0, 10.0);
/// A leak takes fresh memory. With a smaller share of that, the site is going round its own blocks.
pub const FRESH: f64 = 0.35;
/// With this share of the survivors likely freed unseen, the rest may have been too.
const HIDDEN_DEATHS: f64 = 0.5;
/// With this share of look-alikes in older blocks' places, it may be a cache of like blocks, unless
/// none has died in this many times the least moments.
const REPLACING: (f64, usize) = (0.4, 4);

pub fn read(site: &Survival) -> Reading {
    let [old, middle, young] = site.bytes;
    let (alive, moments) = (old + middle + young, site.moments.iter().sum::<usize>());
    let mortal = site.dead_bytes > MORTAL * alive;
    let value = match (mortal, warmed_up(site)) {
        (true, true) => 3.0 * middle,
        // Where many blocks die in time, the young ones may yet do so.
        (true, false) => 1.5 * (old + middle),
        (false, true) => 1.5 * (middle + young),
        (false, false) => alive,
    } / site.seconds.max(1.0);
    let wait = site.seconds / moments.max(1) as f64;
    let stopped =
        site.quiet_seconds > (QUIET.0 * wait).clamp(QUIET.1, QUIET.1.max(site.seconds / 2.0));
    let dies_out = mortal
        && (old < DYING.0 * middle
            || site.lifetime > DYING.1 * site.seconds
            || site.moments[0] < MOMENTS_IN_A_THIRD);
    let piling = format!("blocks from {moments} separate moments are still intact");
    let (sign, reason) = if stopped && moments >= LEAST_MOMENTS / 2 {
        (
            Sign::Rests,
            format!("no block has survived a window in the last {:.0} s", site.quiet_seconds),
        )
    } else if site.seconds < LEAST_SECONDS {
        (Sign::Unseen, format!("watched for less than the {LEAST_SECONDS} s that a verdict takes"))
    } else if dies_out && site.deaths + moments >= LEAST_MOMENTS / 2 {
        (
            Sign::Rests,
            format!("its blocks outlive windows, but die after about {:.0} s", site.lifetime),
        )
    } else if moments < LEAST_MOMENTS / 2 {
        (
            Sign::Unseen,
            format!(
                "its blocks outlived only {moments} of the windows of tracing, too few to judge by"
            ),
        )
    } else if site.fresh < FRESH && moments >= LEAST_MOMENTS {
        (Sign::Unseen, format!("{piling}, but in memory that the site had used before"))
    } else if moments < LEAST_MOMENTS
        || site.moments.iter().any(|&count| count < MOMENTS_IN_A_THIRD)
    {
        (Sign::Wavers, format!("{piling}, too few to be sure"))
    } else if site.hidden_dead_bytes >= HIDDEN_DEATHS * alive {
        (Sign::Wavers, format!("{piling}, but as many seem to have been freed unseen"))
    } else if site.replacements >= REPLACING.0
        && (site.dead_bytes > 0.0 || moments < REPLACING.1 * LEAST_MOMENTS)
    {
        (Sign::Wavers, format!("{piling}, but they look alike and replace older ones"))
    } else {
        (Sign::Piles, piling)
    };
    let rate = match sign {
        Sign::Piles | Sign::Wavers => Rate { value, ..Rate::default() },
        // Too few to judge, yet they keep coming, and none has died.
        Sign::Unseen if lasts(site) => Rate { value, ..Rate::default() },
        Sign::Rests | Sign::Unseen => Rate::within(0.0, value),
    };
    Reading { rate, ..Reading::new(sign, reason) }
}

/// Whether the site has survivors from more than one moment, all intact and in fresh memory.
pub fn lasts(site: &Survival) -> bool {
    site.dead_bytes == 0.0 && site.fresh >= FRESH && site.moments.iter().sum::<usize>() > 1
}

/// Whether the first third of the time kept more than the rest, and so is no guide to the rate.
fn warmed_up(site: &Survival) -> bool {
    site.bytes[0] > site.bytes[1] + site.bytes[2]
}

/// Half the 95% interval of the site's rate, as a share of it.
pub fn noise(site: &Survival) -> f64 {
    let later = (site.moments[1] + site.moments[2]).max(1) as f64;
    if warmed_up(site) { site.noise.max(2.0 / later.sqrt()) } else { site.noise }
}
