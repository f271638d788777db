//! Whose time the budget protects: each thread's, and that of all the threads together. Pure.
//!
//! Threads that take turns, at a lock or on too few cores, lose each other's time as well.

use memleak_common::STRIPES;

/// One for each stripe of threads, and the last for the whole process.
pub const LANES: usize = STRIPES + 1;

/// Processor time is counted in ticks, so a shorter period would be too coarse.
const PERIOD: u64 = 100_000_000;

/// How many of a process's threads run at once.
pub struct Parallelism {
    threads: f64,
    /// The time and the processor time at which the current period began.
    since: Option<(u64, u64)>,
}

impl Default for Parallelism {
    fn default() -> Self {
        Self { threads: 1.0, since: None }
    }
}

impl Parallelism {
    pub fn update(&mut self, now: u64, processor_time: impl FnOnce() -> Option<u64>) {
        if self.since.is_none_or(|(then, _)| now - then >= PERIOD)
            && let Some(used) = processor_time()
            && let Some((then, before)) = self.since.replace((now, used))
        {
            self.threads = (used.saturating_sub(before) as f64 / (now - then) as f64).max(1.0);
        }
    }

    /// Adds the whole process's lane to what each stripe has lost.
    pub fn lanes(&self, stripes: [u64; STRIPES]) -> [u64; LANES] {
        let whole = (stripes.iter().sum::<u64>() as f64 / self.threads) as u64;
        std::array::from_fn(|lane| stripes.get(lane).copied().unwrap_or(whole))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_take_turns_lose_each_others_time() {
        for (cores, whole) in [(0, 6400), (2, 3200), (64, 100)] {
            let mut parallelism = Parallelism::default();
            [0, PERIOD].into_iter().for_each(|now| parallelism.update(now, || Some(cores * now)));
            assert_eq!(parallelism.lanes([100; STRIPES])[STRIPES - 1..], [100, whole]);
        }
    }
}
