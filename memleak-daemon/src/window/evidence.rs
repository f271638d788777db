//! Sums up each site's survivors.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::survivors::{SETTLED, Survivors};
use crate::{
    ledger::{Block, Blocks},
    model::{Nanos, SECOND, SiteIndex},
    target::Family,
    trend::seconds,
};

/// Younger blocks say nothing yet.
const GRACE: Nanos = 2 * SETTLED;
/// Blocks born this close together count as one observation.
const MOMENT: Nanos = SECOND / 20;
/// Allocators take fresh memory in order within stretches of about this size.
const STRETCH_BITS: u32 = 21;
/// The most blocks looked at for one site; more are skipped evenly.
const MAX_LOOKED_AT: usize = 16_384;

/// The shortest stretch of a longer trace that is judged on its own.
const SHORTEST_HORIZON: Nanos = 60 * SECOND;

/// The evidence of the last so many seconds.
#[derive(Clone, Debug)]
pub struct Horizon {
    pub seconds: f64,
    /// In the same order in every horizon.
    pub sites: Vec<Survival>,
}

/// What became of one site's blocks that outlived their windows.
#[derive(Clone, Debug, Default)]
pub struct Survival {
    pub site: SiteIndex,
    /// From the site's first survivor to the end of the grace period.
    pub seconds: f64,
    /// Surviving bytes, and the moments that they come from, by third of that time.
    pub bytes: [f64; 3],
    pub moments: [usize; 3],
    /// Half the 95% interval of the surviving bytes, as a share of them.
    pub noise: f64,
    /// Seconds since the newest survivor.
    pub quiet_seconds: f64,
    /// What the allocator spends for each byte requested.
    pub footprint: f64,
    /// The share of recent moments whose survivors lie beyond all earlier ones nearby.
    pub fresh: f64,
    /// The share of survivors that look like another, and took an older block's place.
    pub replacements: f64,
    /// Bytes that survived for a while and then died, and their mean age in seconds.
    pub dead_bytes: f64,
    pub deaths: usize,
    pub lifetime: f64,
    /// Bytes that likely died too, with no change that a fingerprint could show.
    pub hidden_dead_bytes: f64,
}

impl Survivors {
    /// All of `time`, then its last half, quarter and so on, where a late leak stands out.
    pub fn evidence(&self, blocks: &Blocks, family: Family, time: Range<Nanos>) -> Vec<Horizon> {
        let now = time.end;
        let mut sites: FxHashMap<SiteIndex, Vec<(u64, Block)>> =
            self.deaths.keys().map(|&site| (site, Vec::new())).collect();
        let end = now.saturating_sub(GRACE).max(time.start);
        for (address, block) in blocks.iter().filter(|(_, block)| block.born < end) {
            sites.entry(block.site).or_default().push((address, *block));
        }
        let halve = |length: &Nanos| Some(length / 2).filter(|&half| half >= SHORTEST_HORIZON);
        let horizon = |length| {
            let since = end.min(now - length);
            let sum_up = |(&site, blocks): (_, &mut Vec<(u64, Block)>)| {
                blocks.retain(|(_, block)| block.born >= since);
                self.sum_up(site, blocks, family, since..end)
            };
            Horizon { seconds: seconds(length), sites: sites.iter_mut().map(sum_up).collect() }
        };
        std::iter::successors(Some(now.saturating_sub(time.start)), halve).map(horizon).collect()
    }

    fn sum_up(
        &self,
        site: SiteIndex,
        blocks: &[(u64, Block)],
        family: Family,
        Range { start: since, end }: Range<Nanos>,
    ) -> Survival {
        let deaths = self.deaths.get(&site).and_then(|register| register.since(since));
        let births = blocks.iter().map(|(_, block)| block.born);
        let first = births.chain(deaths.map(|deaths| deaths.first_born)).min();
        let start = first.unwrap_or(end).clamp(since, end);
        let stride = blocks.len().div_ceil(MAX_LOOKED_AT).max(1);
        let mut blocks: Vec<_> = blocks.iter().copied().step_by(stride).collect();
        blocks.sort_unstable_by_key(|(_, block)| block.born);
        let mut evidence = Survival {
            site,
            seconds: seconds(end - start),
            quiet_seconds: seconds(end - blocks.last().map_or(start, |(_, block)| block.born)),
            dead_bytes: deaths.map_or(0.0, |deaths| deaths.bytes),
            deaths: deaths.map_or(0, |deaths| deaths.count),
            lifetime: deaths
                .map_or(0.0, |deaths| deaths.byte_ages / deaths.bytes.max(1.0) / SECOND as f64),
            hidden_dead_bytes: deaths.map_or(0.0, |deaths| deaths.implied_bytes - deaths.bytes),
            replacements: self.replacement_share(&blocks),
            ..Survival::default()
        };
        let mut stretches = FxHashMap::<u64, (u64, u64)>::default();
        let (mut spent, mut squares, mut fresh) = (0.0, 0.0, 0);
        for moment in blocks.chunk_by(|(_, a), (_, b)| a.born / MOMENT == b.born / MOMENT) {
            let third = (3 * (moment[0].1.born - start) / (end - start + 1)) as usize;
            let bytes =
                stride as f64 * moment.iter().map(|(_, block)| block.amount().bytes).sum::<f64>();
            let chunk = |block: &Block| family.footprint(block.size) as f64;
            spent += stride as f64
                * moment.iter().map(|(_, b)| chunk(b) * f64::from(b.weight)).sum::<f64>();
            evidence.bytes[third] += bytes;
            evidence.moments[third] += 1;
            squares += bytes * bytes;
            let is_beyond = |&(address, _): &(u64, Block)| {
                stretches
                    .get(&(address >> STRETCH_BITS))
                    .is_none_or(|&(low, high)| address < low || address > high)
            };
            fresh += usize::from(third > 0 && moment.iter().any(is_beyond));
            for &(address, _) in moment {
                let (low, high) =
                    stretches.entry(address >> STRETCH_BITS).or_insert((address, address));
                (*low, *high) = (address.min(*low), address.max(*high));
            }
        }
        let total = evidence.bytes.iter().sum::<f64>().max(1.0);
        evidence.noise = 2.0 * f64::sqrt(squares) / total;
        evidence.footprint = (spent / total).max(1.0);
        evidence.fresh = fresh as f64 / (evidence.moments[1] + evidence.moments[2]).max(1) as f64;
        evidence
    }

    fn replacement_share(&self, blocks: &[(u64, Block)]) -> f64 {
        let mut prints = FxHashSet::default();
        let followed = blocks.iter().filter_map(|(address, _)| self.followed.get(address));
        followed.filter(|survivor| !prints.insert(survivor.print) && survivor.replacement).count()
            as f64
            / blocks.len().max(1) as f64
    }
}
