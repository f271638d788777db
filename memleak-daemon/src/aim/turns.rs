//! Shares the time of a busy process among the kinds of window.

use crate::model::{Nanos, SECOND};

/// Glances only find out whether the load has fallen, and which calls are busy.
const BETWEEN_GLANCES: Nanos = SECOND / 2;
/// Each window patches code, and has its blocks read.
const LEAST_GAP: Nanos = SECOND / 25;
/// Once all the growth has its lines, windows need only keep that true.
const EASY_GAP: Nanos = SECOND / 4;
/// Windows on calls get this many times the budget that the sieve does.
const CALLS_SHARE: f64 = 2.0;
/// A kind that was of no use for a while has no more than this to make up for.
const MOST_LEAD: f64 = 0.02 * SECOND as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Every allocation and every free.
    Glance,
    /// The allocator's entries without `free`, for the sizes that grow.
    Sieve,
    /// The calls that are known to ask for such a size, and can't be probed all the time.
    Hot,
    /// Those of them that are not busy enough to cut a window short.
    Warm,
}

#[derive(Default)]
pub struct Turns {
    closed: Nanos,
    glanced: Nanos,
    /// By `Turn`: what its windows have cost, for their share, beyond the others'.
    leads: [f64; 4],
}

impl Turns {
    /// The next window, or the time to wait for it. `aimed` lists the other kinds that are of use,
    /// and `at_ease` says that nothing is left to find.
    pub fn next(&self, now: Nanos, aimed: &[Turn], at_ease: bool) -> Result<Turn, Nanos> {
        let pause = if at_ease { 2 * BETWEEN_GLANCES } else { BETWEEN_GLANCES };
        let ready = self.closed + if at_ease { EASY_GAP } else { LEAST_GAP };
        let glance = ready.max(self.glanced + pause);
        let lead = |turn: &&Turn| self.leads[**turn as usize];
        match aimed.iter().min_by(|a, b| lead(a).total_cmp(&lead(b))) {
            _ if now >= glance => Ok(Turn::Glance),
            Some(&turn) if now >= ready => Ok(turn),
            Some(_) => Err(ready - now),
            None => Err(glance - now),
        }
    }

    /// Takes what the window cost, and returns the time since the one before it closed.
    pub fn close(&mut self, turn: Turn, now: Nanos, cost: f64) -> Nanos {
        // A window that saw nothing took its time all the same.
        let cost = cost.max(LEAST_GAP as f64 / 100.0);
        match turn {
            Turn::Glance => self.glanced = now,
            Turn::Sieve => self.leads[turn as usize] += CALLS_SHARE * cost,
            Turn::Hot | Turn::Warm => self.leads[turn as usize] += cost,
        }
        let surplus = (self.leads[turn as usize] - MOST_LEAD).max(0.0);
        self.leads = self.leads.map(|lead| (lead - surplus).max(0.0));
        now.saturating_sub(std::mem::replace(&mut self.closed, now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many windows of each kind there are in a minute, if hot ones cost eight times as much.
    fn count(aimed: &[Turn], at_ease: bool) -> [u32; 4] {
        let (mut turns, mut now, mut counts) = (Turns::default(), 0, [0; 4]);
        while now < 60 * SECOND {
            match turns.next(now, aimed, at_ease) {
                Ok(turn) => {
                    counts[turn as usize] += 1;
                    turns.close(turn, now, if turn == Turn::Hot { 8e6 } else { 1e6 });
                }
                Err(wait) => now += wait,
            }
        }
        counts
    }

    #[test]
    fn windows_are_shared_by_their_cost_and_thin_out_when_nothing_is_sought() {
        assert_eq!(count(&[], false), [119, 0, 0, 0]);
        let [glances, sieves, hot, warm] = count(&[Turn::Sieve, Turn::Hot, Turn::Warm], false);
        assert!(glances > 100 && sieves.abs_diff(4 * hot) < 10, "{glances} {sieves} {hot}");
        assert!(warm.abs_diff(2 * sieves) < 10, "{warm} {sieves}");
        assert!(count(&[Turn::Sieve, Turn::Hot], true).iter().sum::<u32>() <= 240);
    }
}
