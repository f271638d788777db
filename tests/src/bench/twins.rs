//! The requests that a service loses, flat out, against an untraced twin on the same core.

use std::{thread::sleep, time::Duration};

use super::{Mean, pin};
use crate::{Child, Process, Trace};

/// Enough for a hunt to have begun, and then so many slices of so many seconds.
const WARM_UP: u64 = 12;
const SLICES: (usize, u64) = (8, 4);

/// The first one's requests for each of the second's, in each slice.
pub fn ratios(both: &mut [Child; 2], slices: usize) -> Vec<f64> {
    let mut served = || both.each_mut().map(|it| it.ask_number("served") as f64);
    let slice = |_| {
        let first = served();
        sleep(Duration::from_secs(SLICES.1));
        let last = served();
        (last[0] - first[0]) / (last[1] - first[1])
    };
    (0..slices).map(slice).collect()
}

/// In per cent, while the first is traced with defaults; and that trace's report.
pub fn lost_to_a_trace(both: &mut [Child; 2]) -> (Mean, Process) {
    lost_to(both, |pid| Trace::attach(pid, &[]), |trace| trace.stop().process().clone())
}

/// The same for any trace of the first, with what `stop` makes of it.
pub fn lost_to<T>(
    both: &mut [Child; 2],
    start: impl FnOnce(u32) -> Trace,
    stop: impl FnOnce(Trace) -> T,
) -> (Mean, T) {
    let mut untraced = ratios(both, SLICES.0 / 2);
    let trace = start(both[0].pid());
    pin(trace.child.pid(), 1);
    sleep(Duration::from_secs(WARM_UP));
    let traced = ratios(both, SLICES.0);
    let outcome = stop(trace);
    // Twins differ a little by where their memory lies.
    untraced.extend(ratios(both, SLICES.0 / 2));
    let usual = Mean::of(untraced).value;
    (Mean::of(traced.iter().map(|ratio| 100.0 * (1.0 - ratio / usual))), outcome)
}
