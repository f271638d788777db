//! The history of a heap's types. Older censuses are merged, so it may run for any time.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{
    ages::{Ages, Life},
    track::{Level, Track},
};
use crate::{
    heap::{
        census::{Census, Count, EXAMPLES},
        sample::Sampled,
        shape::Shape,
    },
    model::{
        Language, Nanos,
        heap::{Age, Example, Heap, Type},
        runtime::Use,
    },
    trend::{Interval, Merge, Timeline, longest_shutdown, seconds},
};

/// Past this many types, those that have no block left are forgotten.
const MOST_TRACKS: usize = 8192;
/// This many censuses in a row may miss an allocator that was read before, and be passed over.
const MOST_MISSES: u32 = 3;
/// A smaller fall than this share of what the heap had gained is noise.
const FALL: f64 = 1.0 / 64.0;

/// The part of the heap that is in no type, at one point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slack {
    pub free_resident: f64,
    pub unread: f64,
    /// What is resident of each of a runtime's categories, by [`Use`].
    pub areas: [f64; Use::ALL.len()],
}

#[derive(Clone, Default)]
pub struct Series {
    /// A closed interval for each point.
    timeline: Timeline,
    /// By the type's id.
    tracks: BTreeMap<u64, Track>,
    whole: Track,
    slack: Vec<Slack>,
    /// The last census, with its ages.
    latest: Option<Heap>,
    warnings: Vec<String>,
    /// The time of the first census.
    first: Nanos,
    misses: u32,
}

impl Series {
    /// Enters a census that was taken `at` that time, in `took` seconds.
    pub fn record(&mut self, census: &Census, at: Nanos, took: f64, ages: &mut Ages) {
        self.warnings = census.warnings();
        let known = self.latest.as_ref().map_or(0, |heap| heap.allocators.len());
        self.misses = if census.allocators.len() < known { self.misses + 1 } else { 0 };
        if self.misses > MOST_MISSES {
            *self = Self { warnings: census.warnings(), ..Self::default() };
        }
        let Some(mut heap) = census.describe().filter(|_| self.misses == 0) else { return };
        let at = at.max(self.timeline.open.start + 1);
        let earlier = self.latest.take().unwrap_or_else(|| {
            (self.first, self.timeline.open.start, *ages) = (at, at - 1, Ages::default());
            Heap::default()
        });
        (heap.censuses, heap.census_seconds) = (earlier.censuses + 1, took);

        let points = self.slack.len();
        let merge = self.timeline.close(at);
        let mut lives = FxHashMap::default();
        for count in &census.types {
            let followed = ages.follow(count, at);
            let track = self.tracks.entry(count.id).or_default();
            track.named = !matches!(count.shape, Shape::Size(_));
            track.collected = count.family.is_collected();
            track.levels.resize(points, Level::default());
            track.levels.push(level(count, &followed, self.first));
            lives.insert(count.id, followed);
        }
        self.close_point(&heap, merge);
        ages.close(|id| self.tracks.contains_key(&id));

        let mut earlier: FxHashMap<_, _> = earlier
            .types
            .into_iter()
            .map(|kind| (kind.id, (kind.pointed_from, kind.scan)))
            .collect();
        for kind in &mut heap.types {
            self.date(kind, lives.get(&kind.number()).map_or(&[], Vec::as_slice));
            let (pointed_from, holders) = earlier.remove(&kind.id).unwrap_or_default();
            if !census.referrers_sought {
                kind.pointed_from = pointed_from;
            }
            if !census.holders_sought
                && holders.held_by.iter().flatten().any(|it| it.language == Language::Python)
            {
                kind.scan = holders;
            }
        }
        heap.name_pins();
        self.latest = Some(heap);
    }

    /// Completes the new point in every list, and merges two older ones if that is due.
    fn close_point(&mut self, heap: &Heap, merge: Option<Merge>) {
        let (free_resident, unread) = (heap.free_resident_bytes as f64, heap.unread_bytes as f64);
        let resident = |it| {
            heap.runtime.as_ref().map_or(0.0, |runtime| runtime.area(it).resident_bytes as f64)
        };
        self.slack.push(Slack { free_resident, unread, areas: Use::ALL.map(resident) });
        let mut all = Level::default();
        for track in self.tracks.values_mut() {
            track.levels.resize(self.slack.len(), Level::default());
            all.add(&track.last(), 1.0);
        }
        self.whole.levels.push(all);
        let merge = merge.map(|merge| (self.point_of(merge.later + 1), merge.weight));
        if let Some((index, weight)) = merge {
            let (later, earlier) = (self.slack.remove(index + 1), &mut self.slack[index]);
            let others = [
                (&mut earlier.free_resident, later.free_resident),
                (&mut earlier.unread, later.unread),
            ];
            for (earlier, later) in earlier.areas.iter_mut().zip(later.areas).chain(others) {
                *earlier += (1.0 - weight) * (later - *earlier);
            }
        }
        for track in self.tracks.values_mut().chain([&mut self.whole]) {
            if let Some((index, weight)) = merge {
                let later = track.levels.remove(index + 1);
                track.levels[index] = track.levels[index].merged(later, weight);
            }
            (track.survivors, track.grain) = (vec![0.0; self.slack.len()], 0.0);
        }
        if self.tracks.len() > MOST_TRACKS {
            self.tracks.retain(|_, track| track.last().objects > 0.0);
        }
    }

    /// Gives a type, and its track, the ages of its blocks.
    fn date(&mut self, kind: &mut Type, lives: &[(&Sampled, Life)]) {
        let mut born = vec![(0.0, 0.0); self.slack.len()];
        for (block, life) in lives {
            let (bytes, objects) = &mut born[self.point_of(life.born)];
            (*bytes, *objects) = (*bytes + block.footprint as f64, *objects + 1.0);
        }
        let Some(track) = self.tracks.get_mut(&kind.number()) else { return };
        let sampled: f64 = born.iter().map(|part| part.0).sum();
        let scale = kind.live_bytes as f64 / sampled.max(1.0);
        let each = kind.live_objects as f64 / lives.len().max(1) as f64;
        track.survivors = born.iter().map(|part| part.0 * scale).collect();
        track.grain = if each > 1.0 { each * kind.block_bytes as f64 } else { 0.0 };
        self.whole.survivors.iter_mut().zip(&track.survivors).for_each(|(sum, part)| *sum += part);
        self.whole.grain = self.whole.grain.max(track.grain);
        if born.len() == 1 {
            return;
        }
        let age = |(point, &(bytes, objects)): (&Interval, &(f64, f64))| Age {
            at_least_seconds: seconds(self.timeline.open.start - point.end),
            live_bytes: (bytes * scale).round() as u64,
            live_objects: (objects * each).round() as u64,
        };
        let ages = self.timeline.closed.iter().zip(&born).map(age);
        kind.ages = ages.filter(|age| age.live_objects > 0).collect();
        let stayed = lives.iter().filter(|(_, life)| life.is_settled() && life.born > self.first);
        let mut stayed: Vec<_> = stayed.collect();
        if stayed.len() >= EXAMPLES {
            stayed.select_nth_unstable_by_key(EXAMPLES - 1, |(_, life)| life.born);
            let example =
                |&&(&Sampled { address, size, .. }, _)| Example { address, size, contents: None };
            kind.examples = stayed[..EXAMPLES].iter().map(example).collect();
        }
    }

    fn point_of(&self, time: Nanos) -> usize {
        let points = &self.timeline.closed;
        points.partition_point(|point| point.end < time).min(points.len() - 1)
    }

    /// The time of each point, in seconds. There are at most `trend::MOST_INTERVALS`.
    pub fn times(&self) -> Vec<f64> {
        self.timeline.closed.iter().map(|point| point.seconds).collect()
    }

    /// The seconds between recent censuses.
    pub fn tick(&self) -> f64 {
        self.timeline.tick_seconds().unwrap_or(0.0)
    }

    /// Whether the heap has since given back much of what it had gained by then, and so lately that
    /// the program may be shutting down.
    pub fn is_crest_of(&self, later: &Self) -> bool {
        let (times, levels) = (self.times(), &self.whole.levels);
        let (Some(&then), Some(&now)) = (times.last(), later.times().last()) else { return false };
        let half = times.partition_point(|&time| time < (times[0] + then) / 2.0);
        let gain = self.whole.last().bytes - levels[half].bytes;
        let fall = self.whole.last().bytes - later.whole.last().bytes;
        gain > 0.0
            && fall > FALL * gain
            && now - then <= longest_shutdown(now - times[0], later.tick())
    }

    /// By the type's id, with those that have no block left.
    pub fn tracks(&self) -> &BTreeMap<u64, Track> {
        &self.tracks
    }

    pub fn whole(&self) -> &Track {
        &self.whole
    }

    pub fn slack(&self) -> &[Slack] {
        &self.slack
    }

    /// The last census, with no series, rates or verdicts. `None` until a heap has been read.
    pub fn latest(&self) -> Option<&Heap> {
        self.latest.as_ref()
    }

    /// What the last attempt could not see, a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Notes why a census could not be taken. The next one that can takes the note back.
    pub fn fail(&mut self, why: String) {
        self.warnings = vec![why];
    }

    /// The last census, with every series.
    pub fn describe(&self) -> Option<Heap> {
        let mut heap = self.latest.clone()?;
        let bytes = |track: &Track| track.levels.iter().map(|level| level.bytes as u64).collect();
        if heap.censuses > 1 {
            (heap.series_seconds, heap.used_bytes_series) = (self.times(), bytes(&self.whole));
            heap.free_resident_bytes_series =
                self.slack.iter().map(|slack| slack.free_resident as u64).collect();
            for kind in &mut heap.types {
                kind.live_bytes_series =
                    self.tracks.get(&kind.number()).map(bytes).unwrap_or_default();
            }
        }
        Some(heap)
    }
}

fn level(count: &Count, lives: &[(&Sampled, Life)], first: Nanos) -> Level {
    let sum = |counts: &dyn Fn(Life) -> bool| {
        lives.iter().filter(|it| counts(it.1)).map(|it| it.0.footprint as f64).sum::<f64>()
    };
    let bytes = count.bytes as f64;
    let scale = bytes / sum(&|_| true).max(1.0);
    Level {
        bytes,
        objects: count.objects as f64,
        peak: bytes,
        settled: scale * sum(&Life::is_settled),
        original: scale * sum(&|life| life.born == first),
    }
}
