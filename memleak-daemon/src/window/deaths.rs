//! A site's survivors that lasted a while, and then died.

use crate::model::{Nanos, SECOND};

/// Past this many stretches of time, old ones merge.
const MAX_STRETCHES: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Deaths {
    pub first_born: Nanos,
    pub count: usize,
    pub bytes: f64,
    /// The sum of bytes times age.
    pub byte_ages: f64,
    /// What the deaths seen in windows stand for, gaps included.
    pub implied_bytes: f64,
}

impl Deaths {
    fn and(self, other: Self) -> Self {
        Self {
            first_born: self.first_born.min(other.first_born),
            count: self.count + other.count,
            bytes: self.bytes + other.bytes,
            byte_ages: self.byte_ages + other.byte_ages,
            implied_bytes: self.implied_bytes + other.implied_bytes,
        }
    }
}

/// By stretch of time, oldest first, each with the time of its last death.
#[derive(Default)]
pub(super) struct Register(Vec<(Nanos, Deaths)>);

impl Register {
    pub fn add(&mut self, now: Nanos, deaths: Deaths) {
        self.0.push((now, deaths));
        if self.0.len() > MAX_STRETCHES {
            // The merged stretch is to be the shortest for its age.
            let cost = |&at: &usize| {
                let (start, end) = (self.0[at - 1].0, self.0[at + 1].0);
                (1e9 * end.saturating_sub(start) as f64 / (now.saturating_sub(end) + SECOND) as f64)
                    as u64
            };
            let at = (1..MAX_STRETCHES).min_by_key(cost).unwrap_or(1);
            let (_, earlier) = self.0.remove(at);
            self.0[at].1 = self.0[at].1.and(earlier);
        }
    }

    /// All from that time on, and those shortly before it that share a stretch with them.
    pub fn since(&self, time: Nanos) -> Option<Deaths> {
        self.0
            .iter()
            .filter(|(last, _)| *last >= time)
            .map(|(_, deaths)| *deaths)
            .reduce(Deaths::and)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_deaths_is_kept_whole_and_the_recent_ones_apart() {
        let one =
            Deaths { first_born: 0, count: 1, bytes: 1.0, byte_ages: 0.0, implied_bytes: 0.0 };
        let mut register = Register::default();
        (0..86_400).for_each(|second| register.add(second * SECOND, one));
        let count = |last: u64| register.since((86_400 - last) * SECOND).unwrap().count as u64;
        assert_eq!((register.0.len(), count(86_400)), (MAX_STRETCHES, 86_400));
        assert!([60, 600, 6000].iter().all(|&last| (last..2 * last).contains(&count(last))));
    }
}
