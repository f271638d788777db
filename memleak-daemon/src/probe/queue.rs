//! How much dearer a hit is in a process that queues for a core. Pure: time is passed in.
//!
//! A worker that has an eighth of a core loses eight times as much of its time to each hit. If every
//! worker on that core were charged by the clock, the service would lose the budget many times over.

const PERIOD: u64 = 200_000_000;
/// Past this, one time slice in a probe would keep the probes out for minutes.
const MOST: f64 = 32.0;

pub struct Queue {
    /// When the times were last read, and what they were.
    last: Option<(u64, [u64; 2])>,
    factor: f64,
}

impl Default for Queue {
    fn default() -> Self {
        Self { last: None, factor: 1.0 }
    }
}

impl Queue {
    /// `times` are the nanoseconds for which it has run, and has waited to.
    pub fn factor(&mut self, now: u64, times: impl FnOnce() -> Option<[u64; 2]>) -> f64 {
        if self.last.is_some_and(|(at, _)| now - at < PERIOD) {
            return self.factor;
        }
        let (times, (at, before)) =
            (times().unwrap_or_default(), self.last.unwrap_or((now, [0; 2])));
        let [ran, waited] = [0, 1].map(|it| times[it].saturating_sub(before[it]) as f64);
        self.last = Some((now, times));
        // The kernel adds a wait only as it ends, so no news may be a long wait.
        if ran > 0.0 {
            // One that has time to spare makes up for the wait.
            let busy = ((ran + waited) / (now - at) as f64).min(1.0);
            self.factor = (1.0 + busy * waited / ran).min(MOST);
        }
        self.factor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_busy_process_that_waits_pays_more() {
        let after = |ran: u64, waited: u64| {
            let mut queue = Queue::default();
            queue.factor(0, || Some([7, 7]));
            queue.factor(PERIOD, || Some([ran, waited].map(|it| 7 + it * PERIOD / 1000)))
        };
        assert_eq!(
            [after(1000, 0), after(125, 875), after(5, 5), after(1, 999)],
            [1.0, 8.0, 1.01, MOST]
        );
        assert_eq!(Queue::default().factor(0, || None), 1.0);
    }
}
