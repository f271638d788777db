//! Sums up the marks that have lasted, as evidence for a verdict.

use std::collections::BTreeMap;

use super::{
    habit::Source,
    marks::{LEAST_AGE, Marks, age_class},
    tally::{Known, Lasting, Pile, Tally},
};
use crate::{
    model::{Nanos, SECOND, SiteIndex},
    trend::seconds,
};

/// A block has lasted once it has lived for this share of the hunt, or for this long.
const LASTED: (u64, Nanos) = (3, 600 * SECOND);
/// A block is looked at within this time.
const SOON: Nanos = SECOND / 2;
/// What cold probes saw is scaled up for their gaps, as if they were in for at least this share.
const LEAST_COVERAGE: f64 = 0.05;
/// The looks of only so many sites, the busiest, are compared with each row's.
const MOST_KNOWN: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Hunt {
    /// The age from which a block has lasted, and the time in which such blocks can have been born.
    pub age: f64,
    pub span: f64,
    pub lasting: Vec<Lasting>,
}

impl Hunt {
    /// A cache's deaths take this many seconds of lasting blocks to show.
    pub const LEAST_SPAN: f64 = 8.0;

    /// How many have lasted.
    pub fn marks(&self) -> u32 {
        self.lasting.iter().map(|row| row.all.marks).sum()
    }

    /// Unless it is `in_windows`, the ledger knows all that its own probes could show.
    pub fn of(mut self, in_windows: bool) -> Self {
        self.lasting.retain(|row| in_windows || row.is_of_births || row.is_cold);
        self
    }
}

impl Marks {
    pub fn evidence(&self, now: Nanos) -> Option<Hunt> {
        let (since, time) = (self.since?, now.saturating_sub(self.since?));
        let age = (time / LASTED.0).clamp(LEAST_AGE, LASTED.1);
        let span = time.saturating_sub(age).max(1);
        let keeps = self.keeps();
        let (known, end) = (self.known(&keeps), since + span);
        let finish = |(key, mut tally): (_, Tally)| {
            let deaths = self.deaths.get(&key).copied().unwrap_or_default();
            let [marks, alike] = [deaths.all, deaths.alike]
                .map(|ages| f64::from(ages[age_class(age)..].iter().sum::<f32>()));
            tally.weigh_deaths(marks, alike);
            tally.doubt(self.lag as f64 / time.max(1) as f64, &known);
            if tally.habit.is_cold() {
                let from = tally.habit.watched_from(since, now).min(end);
                tally.row.unwatched = (from - since) as f64 / span as f64;
                tally.row.own.bytes /= self.gaps.coverage(from..end).max(LEAST_COVERAGE);
            }
            tally.row
        };
        let lasting = self.tallies(since, span, &keeps).into_iter().map(finish).collect();
        Some(Hunt { age: seconds(age), span: seconds(span), lasting })
    }

    /// By `SiteIndex`.
    fn keeps(&self) -> Vec<bool> {
        let mut guarded = vec![0.0; self.habits.len()];
        for mark in self.marks.values().filter(|mark| mark.guarded) {
            guarded[mark.site as usize] += 1.0;
        }
        self.habits.iter().zip(guarded).map(|(habit, left)| habit.keeps(left)).collect()
    }

    /// By site and type. Blocks have lasted if they are from the `span` that begins at `since`.
    fn tallies(
        &self,
        since: Nanos,
        span: Nanos,
        keeps: &[bool],
    ) -> BTreeMap<(SiteIndex, u64), Tally<'_>> {
        let mut tallies = BTreeMap::new();
        for (mark, found) in self.marks.values().filter_map(|mark| Some((mark, mark.last?))) {
            let (site, habit) = (mark.site, &self.habits[mark.site as usize]);
            // Since its call was retired, the block may have been replaced by its like.
            if mark.source == Source::Cold && !habit.is_cold() {
                continue;
            }
            let new = || Tally::new(site, found.kind, habit, keeps[site as usize]);
            let tally = tallies.entry((site, found.kind)).or_insert_with(new);
            tally.describe(mark, found);
            let pile = |born: Nanos| {
                let moment = born.saturating_sub(since) as f64 / span as f64 * 64.0;
                let bytes = found.footprint as f64 * f64::from(habit.level).exp2();
                (moment < 64.0).then(|| Pile { marks: 1, bytes, moments: 1 << moment as u32 })
            };
            // While the cold probes are out, their calls' blocks pass for other sites'.
            let birth = mark.born..mark.still.max(mark.born + SOON);
            let is_alike = mark.resembles(habit)
                && (tally.row.keeps || tally.row.is_of_births || self.gaps.coverage(birth) == 1.0);
            pile(mark.born).inspect(|&one| tally.add(mark, one, is_alike));
            pile(mark.still).filter(|_| is_alike).inspect(|&one| tally.add_alike(found, one));
        }
        tallies
    }

    fn known(&self, keeps: &[bool]) -> Vec<Known<'_>> {
        let all = (0..).zip(&self.habits).zip(keeps).map(|((site, habit), &keeps)| Known {
            site,
            habit,
            keeps,
        });
        let mut known = Vec::from_iter(all.filter(|it| it.habit.glimpses() > 0));
        known.sort_by_key(|it| std::cmp::Reverse(it.habit.glimpses()));
        known.truncate(MOST_KNOWN);
        known
    }

    /// The address, usable size, birth and site of each marked block that a census has found. An
    /// object is not where its block begins, and is left out.
    pub fn sighted(&self) -> impl Iterator<Item = (u64, u64, Nanos, SiteIndex)> {
        self.marks
            .iter()
            .filter(|(_, mark)| mark.source != Source::Born)
            .filter_map(|(&at, mark)| Some((at, mark.last?.size, mark.born, mark.site)))
    }

    /// The site and usable size of the marked block at an address.
    pub fn get(&self, address: u64) -> Option<(SiteIndex, u64)> {
        self.marks.get(&address).and_then(|mark| Some((mark.site, mark.last?.size)))
    }
}
