//! Shares a part of a core among the censuses of any number of processes.

use std::{
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use rustc_hash::FxHashMap;

use crate::locks::lock;

/// Its clones are the same allowance.
#[derive(Clone)]
pub struct Allowance(Arc<Mutex<Table>>);

struct Table {
    share: f64,
    /// The share of a core that each claim would like.
    wants: FxHashMap<u64, f64>,
    claims: u64,
    /// The most that any one gets. What the small heaps leave goes to the large ones.
    cap: f64,
}

/// One process's part of an allowance, until it is dropped.
pub(super) struct Claim {
    allowance: Allowance,
    number: u64,
}

impl Allowance {
    /// The one allowance of all that a daemon watches. The rest of its 2% is for reporting.
    pub fn background() -> Self {
        static ONE: LazyLock<Allowance> = LazyLock::new(|| Allowance::new(0.018));
        ONE.clone()
    }

    /// For a command that someone waits for.
    pub fn foreground() -> Self {
        Self::new(0.25)
    }

    /// `share` is of one core, and above zero.
    pub fn new(share: f64) -> Self {
        let table = Table { share, wants: FxHashMap::default(), claims: 0, cap: share };
        Self(Arc::new(Mutex::new(table)))
    }

    pub(super) fn claim(&self) -> Claim {
        let mut table = lock(&self.0);
        table.claims += 1;
        Claim { allowance: self.clone(), number: table.claims }
    }
}

impl Table {
    fn divide(&mut self) {
        let mut wants: Vec<_> = self.wants.values().copied().collect();
        wants.sort_unstable_by(f64::total_cmp);
        let mut left = self.share;
        for (served, want) in wants.iter().enumerate() {
            self.cap = left / (wants.len() - served) as f64;
            left -= want.min(self.cap);
        }
    }
}

impl Claim {
    /// Asks for a census of this `cost` in each `interval`.
    pub fn ask(&self, cost: Duration, interval: Duration) {
        let mut table = lock(&self.allowance.0);
        table.wants.insert(self.number, cost.as_secs_f64() / interval.as_secs_f64().max(1e-9));
        table.divide();
    }

    /// The time that it takes to earn `cost`.
    pub fn time_for(&self, cost: Duration) -> Duration {
        cost.div_f64(lock(&self.allowance.0).cap)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut table = lock(&self.allowance.0);
        table.wants.remove(&self.number);
        table.divide();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_share_is_used_up_and_never_passed(
            micros in prop::collection::vec(prop_oneof![1..2000u64, 1..20_000_000u64], 1..60),
            ended in 0..10usize,
        ) {
            let allowance = Allowance::new(0.02);
            let costs = micros.into_iter().map(Duration::from_micros);
            let mut claims: Vec<_> = costs.map(|cost| (allowance.claim(), cost)).collect();
            claims.iter().for_each(|(claim, cost)| claim.ask(*cost, SECOND));
            claims.truncate(claims.len().saturating_sub(ended));
            let used = |(claim, cost): &(Claim, Duration)| {
                cost.div_duration_f64(claim.time_for(*cost).max(SECOND))
            };
            let wanted: f64 = claims.iter().map(|(_, cost)| cost.as_secs_f64()).sum();
            prop_assert!((claims.iter().map(used).sum::<f64>() - wanted.min(0.02)).abs() < 1e-6);
        }
    }
}
