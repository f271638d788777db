//! What a target got done in one stretch of time.

use super::median;

/// The machine's speed drifts, so a unit of work is compared only with this many neighbours.
const NEIGHBOURS: usize = 100;
/// A unit is stalled if it takes this many times their median. A shared core alone does less.
const SLOW: f64 = 2.0;

#[derive(Default)]
pub struct Slice {
    /// Operations a second.
    pub rate: f64,
    /// The share of time by which stalled units of work exceeded their usual length.
    pub stalled: f64,
    /// The most milliseconds lost in one run of slow units.
    pub longest_stall: f64,
    /// How many such runs lost over a millisecond.
    pub long_stalls: u32,
    /// A server's p99 and p99.9, in milliseconds.
    pub latencies: [f64; 2],
}

impl Slice {
    /// Takes, for each thread, the nanoseconds at which it ended each unit of so many operations.
    pub fn from_ticks(threads: &[Vec<f64>], operations: f64) -> Self {
        let mut slice = Self::default();
        for ticks in threads {
            let units: Vec<_> = ticks.windows(2).map(|pair| pair[1] - pair[0]).collect();
            let total: f64 = units.iter().sum();
            slice.rate += 1e9 * operations * units.len() as f64 / total;
            let mut stall = 0.0;
            for (index, stretch) in units.chunks(NEIGHBOURS).enumerate() {
                // The last stretch may be too short for a median of its own.
                let from = (index * NEIGHBOURS).min(units.len().saturating_sub(NEIGHBOURS));
                let usual = median(units[from..].iter().copied().take(NEIGHBOURS));
                for &unit in stretch {
                    let excess = if unit > SLOW * usual { unit - usual } else { 0.0 };
                    slice.stalled += excess / total / threads.len() as f64;
                    slice.long_stalls += u32::from(stall <= 1e6 && stall + excess > 1e6);
                    stall = if excess > 0.0 { stall + excess } else { 0.0 };
                    slice.longest_stall = slice.longest_stall.max(stall / 1e6);
                }
            }
        }
        slice
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_counts_and_a_change_of_speed_does_not() {
        let mut units = [[1e6; 300], [2e6; 300]].concat();
        (units[10], units[11]) = (61e6, 41e6);
        let mut ticks = vec![0.0];
        units.iter().for_each(|unit| ticks.push(ticks[ticks.len() - 1] + unit));
        let slice = Slice::from_ticks(&[ticks], 1.0);
        assert_eq!((slice.rate, slice.longest_stall, slice.long_stalls), (600.0, 100.0, 1));
        assert!((slice.stalled - 0.1).abs() < 1e-9, "{}", slice.stalled);
    }
}
