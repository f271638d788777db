//! What tracing has cost a process, how much of it was seen, and what was lost. Pure.

use std::collections::BTreeMap;

use memleak_common::{Loss, Target};
use serde::{Deserialize, Serialize};

use crate::{
    aim::{Exposure, Turn},
    model::{Mode, Nanos, Overhead, VisibleLeak},
    probe::LANES,
    trend::seconds,
    verdict::LEAST_MOMENTS,
};

/// The time constant of the recent overhead.
const RECENT: f64 = 10e9;
const SMALLEST_BLOCK: f64 = 16.0;

/// When the heap's probes, and those of mappings, were last out.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Gaps {
    pub heap: Option<Nanos>,
    pub mappings: Option<Nanos>,
}

#[derive(Clone)]
pub struct Meter {
    elapsed: Nanos,
    /// Nanoseconds lost by each lane: in all, and with old losses fading.
    spent: [(f64, f64); LANES],
    recent_time: f64,
    /// The time for which heap blocks weren't recorded.
    unobserved: Nanos,
    /// That of the aimed probes alone.
    aimed: Exposure,
    pub gaps: Gaps,
    /// The probes went out just before the end: too late to mislead the trend.
    pub ended_blind: bool,
    pub in_windows: bool,
    sample_interval: u64,
    was_sampled: bool,
    lost: [u64; Loss::ALL.len()],
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            elapsed: 0,
            spent: [(0.0, 0.0); LANES],
            recent_time: 0.0,
            unobserved: 0,
            aimed: Exposure::default(),
            gaps: Gaps::default(),
            ended_blind: false,
            in_windows: false,
            sample_interval: 0,
            was_sampled: false,
            lost: [0; Loss::ALL.len()],
        }
    }
}

impl Meter {
    /// Takes what each lane has lost since the last call, and whether the heap was `observed`.
    pub fn advance(&mut self, now: Nanos, lost: &[u64; LANES], observed: bool) {
        let step = now.saturating_sub(self.elapsed);
        let fade = (-(step as f64) / RECENT).exp();
        for ((total, recent), &lost) in self.spent.iter_mut().zip(lost) {
            *total += lost as f64;
            *recent = *recent * fade + lost as f64;
        }
        self.recent_time = self.recent_time * fade + step as f64;
        self.elapsed += step;
        if !observed {
            self.unobserved += step;
            self.gaps.heap = Some(now);
        }
    }

    /// Call it before `advance`, with which aimed probes have been in since the last time.
    pub fn note_aim(&mut self, now: Nanos, window: Option<Turn>, cold: bool) {
        let step = seconds(now.saturating_sub(self.elapsed));
        window.inspect(|&turn| self.aimed.windows[turn as usize] += step);
        self.aimed.cold += if cold { step } else { 0.0 };
    }

    pub fn exposure(&self) -> Exposure {
        let mut all = self.aimed;
        all.windows[Turn::Glance as usize] = seconds(self.elapsed - self.unobserved);
        all
    }

    pub fn sample_every(&mut self, bytes: u64) {
        self.sample_interval = bytes;
        self.was_sampled |= bytes != 0;
    }

    pub fn sample_interval(&self) -> u64 {
        self.sample_interval
    }

    pub fn read_losses(&mut self, target: &Target) {
        self.lost = std::array::from_fn(|loss| target.lost[loss].get());
    }

    pub fn lost_events(&self) -> u64 {
        self.lost.iter().sum()
    }

    /// `overflow` is what the ledger had no room for.
    pub fn lost_by_reason(&self, overflow: u64) -> BTreeMap<String, u64> {
        let name = |loss| match loss {
            Loss::Allocation => "ring_full_allocation",
            Loss::Free => "ring_full_free",
            Loss::Call => "call_table_full",
        };
        let counts = Loss::ALL.iter().map(|&loss| (name(loss), self.lost[loss as usize]));
        counts
            .chain([("ledger_full", overflow)])
            .map(|(name, count)| (name.to_owned(), count))
            .collect()
    }

    /// The coarsest so far.
    pub fn mode(&self) -> Mode {
        self.heap_mode().max(mode(self.gaps.mappings.is_some(), false))
    }

    /// The same for heap blocks alone.
    pub fn heap_mode(&self) -> Mode {
        mode(self.gaps.heap.is_some() || self.ended_blind, self.was_sampled)
    }

    /// The time from which no free of a heap block has gone unseen, if that has come.
    pub fn unbroken_since(&self) -> Option<Nanos> {
        let gap = self.gaps.heap.unwrap_or(0);
        let in_gap = self.gaps.heap.is_some() && (self.in_windows || gap >= self.elapsed);
        (!in_gap && !self.ended_blind).then_some(gap)
    }

    pub fn saw_every_block(&self) -> bool {
        self.heap_mode() == Mode::Exact && self.lost_events() == 0
    }

    pub fn current_mode(&self) -> Mode {
        mode(self.in_windows, self.sample_interval != 0)
    }

    pub fn overhead(&self, budget: Option<f64>) -> Overhead {
        let share = |lost: fn(&(f64, f64)) -> f64, time: f64| {
            (self.spent.iter().map(lost).fold(0.0, f64::max) / time.max(1.0)).min(1.0)
        };
        let observed = (self.elapsed - self.unobserved).max(1) as f64;
        let objects_per_second = LEAST_MOMENTS as f64 / (observed / 1e9).max(1e-3);
        let bytes_per_second = objects_per_second * SMALLEST_BLOCK.max(self.sample_interval as f64);
        Overhead {
            ratio: share(|spent| spent.0, self.elapsed as f64),
            recent_ratio: share(|spent| spent.1, self.recent_time),
            budget,
            current_mode: self.current_mode(),
            observed_ratio: observed / self.elapsed.max(1) as f64,
            sample_interval_bytes: Some(self.sample_interval).filter(|&bytes| bytes != 0),
            smallest_visible_leak: (self.heap_mode() != Mode::Exact)
                .then_some(VisibleLeak { bytes_per_second, objects_per_second }),
            aim: None,
        }
    }
}

fn mode(windowed: bool, sampled: bool) -> Mode {
    match (windowed, sampled) {
        (true, _) => Mode::Windowed,
        (false, true) => Mode::Sampled,
        (false, false) => Mode::Exact,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_in_mappings_alone_leaves_the_heap_exact() {
        let mut meter = Meter::default();
        meter.advance(100, &[0; LANES], true);
        (meter.gaps.mappings, meter.in_windows) = (Some(100), true);
        assert_eq!((meter.mode(), meter.heap_mode()), (Mode::Windowed, Mode::Exact));
        assert!(meter.saw_every_block() && meter.unbroken_since() == Some(0));
    }
}
