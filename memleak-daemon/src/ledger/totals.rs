//! What each site has allocated, and still holds.

use super::Observer;
use crate::model::{Amount, Nanos, SiteIndex};

/// The most threads told apart at one site.
const MAX_THREADS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct SiteTotals {
    pub live: Amount,
    /// The live bytes as the allocator rounds them, kept by whoever knows the allocator.
    pub footprint: f64,
    pub allocated: Amount,
    pub reserved_bytes: i64,
    /// Objects by the power of two that their size rounds up to.
    pub sizes: Vec<(u8, f64)>,
    /// Objects by thread id and name.
    pub threads: Vec<(u32, [u8; 16], f64)>,
    pub by_other_threads: f64,
}

#[derive(Clone, Default)]
pub struct Totals(pub Vec<SiteTotals>);

impl Totals {
    pub fn site(&mut self, site: SiteIndex) -> &mut SiteTotals {
        let index = site as usize;
        if index >= self.0.len() {
            self.0.resize_with(index + 1, SiteTotals::default);
        }
        &mut self.0[index]
    }
}

impl SiteTotals {
    /// Counts an allocation by its size and thread.
    pub fn describe(&mut self, size: u64, weight: f64, tid: u32, name: &[u8; 16]) {
        let power = (u64::BITS - size.saturating_sub(1).leading_zeros()).min(63) as u8;
        match self.sizes.binary_search_by_key(&power, |&(power, _)| power) {
            Ok(index) => self.sizes[index].1 += weight,
            Err(index) => self.sizes.insert(index, (power, weight)),
        }
        if let Some(thread) = self.threads.iter_mut().find(|thread| thread.0 == tid) {
            *thread = (tid, *name, thread.2 + weight);
        } else if self.threads.len() < MAX_THREADS {
            self.threads.push((tid, *name, weight));
        } else {
            self.by_other_threads += weight;
        }
    }
}

impl Observer for Totals {
    fn allocated(&mut self, site: SiteIndex, _: Nanos, amount: Amount) {
        let site = self.site(site);
        site.live += amount;
        site.allocated += amount;
    }

    fn freed(&mut self, site: SiteIndex, _: Nanos, amount: Amount) {
        let live = &mut self.site(site).live;
        *live -= amount;
        // Weights don't cancel exactly in floating point.
        if live.samples == 0 {
            *live = Amount::default();
        }
    }

    fn reserved(&mut self, site: SiteIndex, bytes: i64) {
        self.site(site).reserved_bytes += bytes;
    }
}
