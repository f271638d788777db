//! The times in a hunt at which the cold probes were out.

use std::ops::Range;

use crate::model::Nanos;

/// Past this many, the two that are closest become one.
const MOST: usize = 256;

/// Ascending. The last may have no end.
pub(super) struct Gaps(Vec<Range<Nanos>>);

impl Default for Gaps {
    fn default() -> Self {
        Self(Vec::from_iter(Some(0..Nanos::MAX)))
    }
}

impl Gaps {
    pub fn note(&mut self, at: Nanos, are_in: bool) {
        match self.0.last_mut().filter(|last| last.end == Nanos::MAX) {
            Some(last) if are_in => last.end = at.max(last.start),
            None if !are_in => self.0.push(at..Nanos::MAX),
            _ => {}
        }
        let apart = |&n: &usize| self.0[n].start.saturating_sub(self.0[n - 1].end);
        if let Some(closest) = (1..self.0.len()).min_by_key(apart).filter(|_| self.0.len() > MOST) {
            self.0[closest - 1].end = self.0.remove(closest).end;
        }
    }

    /// The share of this time for which they were in.
    pub fn coverage(&self, time: Range<Nanos>) -> f64 {
        let gaps = &self.0[self.0.partition_point(|gap| gap.end <= time.start)..];
        let gaps = gaps.iter().take_while(|gap| gap.start < time.end);
        let out: Nanos = gaps.map(|it| it.end.min(time.end) - it.start.max(time.start)).sum();
        1.0 - out as f64 / time.end.saturating_sub(time.start).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coverage_is_never_overstated_however_many_gaps_there_are() {
        let mut gaps = Gaps::default();
        assert_eq!(gaps.coverage(5..50), 0.0);
        for n in 0..1000 {
            gaps.note(100 * n + 10, true);
            gaps.note(100 * n + 90, false);
            assert!(n >= 200 || gaps.coverage(0..100 * n + 100) == 0.8);
        }
        assert!(gaps.0.len() == MOST && gaps.coverage(0..100_000) < 0.8);
    }
}
