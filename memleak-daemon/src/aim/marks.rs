//! The blocks that probes have seen made during a hunt, for as long as they may be there.
//!
//! A free goes unseen, so a mark may pass to a later block at its address. A mark is *guarded* if
//! probes were still in for a while after it was made, and the block was looked at as they came out:
//! a later block would have got its own mark, or would look different.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    gaps::Gaps,
    habit::{Habit, Source},
};
use crate::{
    heap::{Sighting, look::Look},
    model::{Nanos, SECOND, SiteIndex},
};

/// Past this many, the site that has the most is thinned by half.
const MOST_MARKS: usize = 1 << 14;
/// Two probes that see one call report it within this time.
const SAME_CALL: Nanos = 200_000;
/// The marks in this last share of a window are not guarded.
const TAIL: f64 = 0.15;
/// A death at a lesser age says nothing, and only so many sites and types keep a count of others.
pub(super) const LEAST_AGE: Nanos = 4 * SECOND;
const MOST_DEATHS: usize = 4096;
/// Ages are counted in half doublings from the least.
const AGES: usize = 16;

/// A window that has just closed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    pub from: Nanos,
    pub until: Nanos,
    /// When its blocks were read.
    pub read: Nanos,
    /// The time that it stands for.
    pub span: Nanos,
    /// Whether the busiest calls were probed.
    pub guards: bool,
    /// Whether it was on an interpreter's births, which have windows of their own.
    #[serde(default)]
    pub of_births: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub site: SiteIndex,
    pub born: Nanos,
    /// What was asked for, or zero.
    pub size: u64,
    pub source: Source,
    /// How many blocks it stands for, if they count only in windows.
    pub weight: f32,
    pub guarded: bool,
    /// When it was made, no call that is known to run lacked a cold probe.
    pub alone: bool,
    pub first: Option<Look>,
    pub last: Option<Sighting>,
    /// Since when the block has looked the same.
    pub still: Nanos,
}

impl Mark {
    /// What counts of a look at its address. `None` if that shows its object to be dead.
    fn read(&self, look: Look) -> Option<Look> {
        if self.source == Source::Born { look.of_counted() } else { Some(look) }
    }

    pub fn resembles(&self, habit: &Habit) -> bool {
        let verdict = self.last.and_then(|last| habit.resembles(&last));
        // The sieve seldom meets a cold call.
        self.alone || self.source == Source::Born || verdict.unwrap_or(self.source == Source::Cold)
    }
}

/// By age. Each counts for all the blocks that its mark stood for.
#[derive(Clone, Copy, Default)]
pub(super) struct Deaths {
    /// Of marks; and of blocks that had looked like the site's own, and the same, for so long.
    pub all: [f32; AGES],
    pub alike: [f32; AGES],
}

#[derive(Default)]
pub struct Marks {
    /// When the hunt began.
    pub(super) since: Option<Nanos>,
    alone: bool,
    pub(super) gaps: Gaps,
    /// How many times its length the last window on the busiest calls stood for.
    weight: f32,
    pub(super) marks: FxHashMap<u64, Mark>,
    /// By `SiteIndex`.
    pub(super) habits: Vec<Habit>,
    /// By site and type.
    pub(super) deaths: FxHashMap<(SiteIndex, u64), Deaths>,
    /// All the time that has passed between the ends of windows and the looks at their blocks.
    pub(super) lag: Nanos,
    /// By `SiteIndex` and then by `Source`, of all hunts.
    hits: Vec<[u64; 5]>,
}

impl Marks {
    /// Begins a hunt, or goes on with it.
    pub fn hunt(&mut self, at: Nanos, alone: bool) {
        (self.since, self.alone) = (self.since.or(Some(at)), alone);
    }

    pub fn end_hunt(&mut self) {
        let Self { hits, gaps, .. } = std::mem::take(self);
        (self.hits, self.gaps) = (hits, gaps);
    }

    /// The cold probes have gone in, or come out.
    pub fn note_cold(&mut self, at: Nanos, are_in: bool) {
        self.gaps.note(at, are_in);
    }

    /// A site's call is to have no probe of its own.
    pub fn retire(&mut self, site: SiteIndex) {
        self.habits.get_mut(site as usize).into_iter().for_each(|habit| habit.probe = None);
    }

    pub fn is_hunting(&self) -> bool {
        self.since.is_some()
    }

    pub fn hits(&self, site: usize, source: Source) -> u64 {
        self.hits.get(site).map_or(0, |hits| hits[source as usize])
    }

    pub fn make(&mut self, address: u64, site: SiteIndex, born: Nanos, size: u64, source: Source) {
        if !self.is_hunting() {
            return;
        }
        let index = site as usize;
        self.hits.resize(self.hits.len().max(index + 1), [0; 5]);
        self.habits.resize_with(self.habits.len().max(index + 1), Habit::default);
        self.hits[index][source as usize] += 1;
        if matches!(source, Source::Cold | Source::Hot) {
            self.habits[index].probe = Some(source);
        }
        if source == Source::Cold {
            self.habits[index].cold_since.get_or_insert(born);
        }
        if let Some(twin) = self.marks.get_mut(&address)
            && twin.site == site
            && twin.source != Source::Cold
            && source == Source::Cold
            && born.abs_diff(twin.born) < SAME_CALL
        {
            (twin.source, twin.alone) = (source, self.alone);
            return;
        }
        self.bury(address, born, source != Source::Cold);
        let habit = &mut self.habits[index];
        if rank(born) < habit.level {
            return;
        }
        (habit.marks, habit.made) = (habit.marks + 1, habit.made + 1.0);
        let alone = self.alone && source == Source::Cold;
        let (guarded, first, last) = Default::default();
        let mark = Mark {
            site,
            born,
            size,
            source,
            weight: 1.0,
            guarded,
            alone,
            first,
            last,
            still: born,
        };
        self.marks.insert(address, mark);
        if self.marks.len() > MOST_MARKS {
            self.thin();
        }
    }

    /// A window has seen the block at this address freed.
    pub fn end(&mut self, address: u64, at: Nanos) {
        self.bury(address, at, true);
    }

    fn bury(&mut self, address: u64, at: Nanos, by_window: bool) {
        let Some(mark) = self.marks.remove(&address) else { return };
        self.habits[mark.site as usize].marks -= 1;
        // A block that is replaced by its like, between two windows, seems to live on.
        let unseen = match mark.source {
            _ if !by_window => 1.0,
            Source::Born => mark.weight,
            _ => mark.weight.max(self.weight),
        };
        self.count_death(&mark, at, Some(unseen));
    }

    /// `ends` is how many deaths the mark's end stands for, unless only its block's look has changed.
    fn count_death(&mut self, mark: &Mark, at: Nanos, ends: Option<f32>) {
        let class =
            |since| Some(at.saturating_sub(since)).filter(|&it| it >= LEAST_AGE).map(age_class);
        let Some((last, age)) = mark.last.zip(class(mark.born)) else { return };
        let (habit, key) = (&self.habits[mark.site as usize], (mark.site, last.kind));
        if self.deaths.len() < MOST_DEATHS || self.deaths.contains_key(&key) {
            let (deaths, each) = (self.deaths.entry(key).or_default(), (habit.level as f32).exp2());
            deaths.all[age] += each * ends.unwrap_or(0.0);
            class(mark.still)
                .filter(|_| mark.resembles(habit))
                .inspect(|&age| deaths.alike[age] += each * ends.unwrap_or(1.0));
        }
    }

    pub fn glimpse(&mut self, address: u64, look: Look) {
        if let Some(mark) = self.marks.get(&address).filter(|it| it.first.is_none() && it.size > 0)
        {
            self.habits[mark.site as usize].learn(look, mark.size);
        }
    }

    pub fn cover(&mut self, Covered { from, until, read, span, guards, of_births }: Covered) {
        self.lag += if of_births { 0 } else { read.saturating_sub(until) };
        let length = until.saturating_sub(from).max(1) as f64;
        let guarded = from + ((1.0 - TAIL) * length) as Nanos;
        let weight = (span as f64 / length).max(1.0) as f32;
        self.weight = if guards && !of_births { weight } else { self.weight };
        let is_within =
            |it: &&mut Mark| it.born >= from && (it.source == Source::Born) == of_births;
        for mark in self.marks.values_mut().filter(is_within) {
            mark.weight = weight;
            if guards && mark.born <= guarded && !std::mem::replace(&mut mark.guarded, true) {
                self.habits[mark.site as usize].guarded += 1.0;
            }
        }
    }

    /// The addresses and births of the marks, or of those that have not been looked at.
    pub fn list(&self, unlooked: bool) -> Vec<(u64, Nanos)> {
        let marks = self.marks.iter().filter(|(_, mark)| !unlooked || mark.first.is_none());
        marks.map(|(&address, mark)| (address, mark.born)).collect()
    }

    pub fn look(&mut self, address: u64, born: Nanos, look: Look) {
        if let Some(mark) = self.marks.get_mut(&address).filter(|mark| mark.born == born) {
            match mark.read(look) {
                Some(look) => _ = mark.first.get_or_insert(look),
                None => self.bury(address, born, false),
            }
        }
    }

    /// Takes what a census found where a mark was.
    pub fn sight(&mut self, address: u64, born: Nanos, found: Option<Sighting>, at: Nanos) {
        let Some(mark) = self.marks.get_mut(&address).filter(|mark| mark.born == born) else {
            return;
        };
        let found = found.and_then(|now| Some(Sighting { look: mark.read(now.look)?, ..now }));
        match found.filter(|now| mark.last.is_none_or(|last| last.kind == now.kind)) {
            Some(now) => {
                let (before, first) = (*mark, *mark.first.get_or_insert(now.look));
                mark.last = Some(now);
                if !before.last.map_or(first, |last| last.look).matches(&now.look, now.size) {
                    mark.still = at;
                    self.count_death(&before, at, None);
                }
            }
            None => self.bury(address, at, false),
        }
    }

    fn thin(&mut self) {
        let fullest = self.habits.iter_mut().zip(0..).max_by_key(|(habit, _)| habit.marks);
        let Some((habit, site)) = fullest else { return };
        habit.level += 1;
        (habit.made, habit.guarded) = (habit.made / 2.0, habit.guarded / 2.0);
        let before = self.marks.len();
        self.marks.retain(|_, mark| mark.site != site || rank(mark.born) >= habit.level);
        habit.marks -= before - self.marks.len();
    }
}

/// The highest level at which a block that was born at this time is marked.
fn rank(born: Nanos) -> u32 {
    memleak_common::mix(memleak_common::mix(born) >> 7 ^ born).leading_zeros()
}

pub(super) fn age_class(age: Nanos) -> usize {
    ((2.0 * (age as f64 / LEAST_AGE as f64).log2()) as usize).min(AGES - 1)
}
