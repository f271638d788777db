//! Rations a chore that costs the target something, such as reading its mappings.

use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

/// Each run is followed by a rest of many times its length. The length is processor time: by the
/// clock, one preemption on a busy machine would put off the next run for minutes.
#[derive(Clone)]
pub struct Pace {
    patience: u32,
    least_rest: Duration,
    /// How much rest may be owed, so that a few runs can come close together.
    credit: Duration,
    rested_at: Instant,
}

impl Pace {
    /// The rest is `patience` times the run's length, and at least `least_rest`.
    pub fn new(patience: u32, least_rest: Duration) -> Self {
        Self { patience, least_rest, credit: Duration::ZERO, rested_at: Instant::now() }
    }

    pub fn with_credit(self, credit: Duration) -> Self {
        Self { credit, ..self }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() + self.credit >= self.rested_at
    }

    /// Runs the chore, due or not.
    pub fn run<T>(&mut self, chore: impl FnOnce() -> T) -> T {
        let before = thread_time();
        let result = chore();
        let rest = self.least_rest.max(self.patience * thread_time().saturating_sub(before));
        // Runs that were not due must not pile up a debt.
        let now = Instant::now();
        self.rested_at = self.rested_at.clamp(now, now + self.credit) + rest;
        result
    }

    pub fn run_if_due<T>(&mut self, chore: impl FnOnce() -> T) -> Option<T> {
        self.is_due().then(|| self.run(chore))
    }
}

/// The processor time that the calling thread has used.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn credit_allows_a_burst_and_no_more() {
        let mut pace = Pace::new(1, HOUR).with_credit(HOUR * 5 / 2);
        assert_eq!((0..9).filter_map(|_| pace.run_if_due(|| ())).count(), 3);
    }

    #[test]
    fn work_is_charged_and_waiting_is_not() {
        let step = Duration::from_millis(100);
        let mut pace = Pace::new(36_000, Duration::ZERO).with_credit(HOUR / 2);
        pace.run(|| std::thread::sleep(step));
        assert!(pace.is_due());
        let until = thread_time() + step;
        pace.run(|| while thread_time() < until {});
        assert!(!pace.is_due());
    }
}
