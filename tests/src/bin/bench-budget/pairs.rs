//! Traced and untraced slices side by side, so that the machine's drift falls on both.

use memleak_tests::{
    Trace,
    bench::{Slice, Tool},
};

use crate::workload::{Running, Workload};

/// The length of an untraced slice, however long the traced ones are.
const UNTRACED_MS: u64 = 2000;
const TWIN_PAIRS: usize = 4;
const TWIN_MS: u64 = 250;

pub struct Pair {
    pub untraced: Slice,
    pub traced: Slice,
    /// The overhead that memleak itself gave, and the share of the time that its probes were in.
    pub reported: Option<[f64; 2]>,
}

#[derive(Clone, Copy)]
pub enum Peer {
    Attached(Tool),
    Heaptrack,
}

/// One target, which memleak attaches to for each traced slice. Twins in turn would flatter it:
/// the budget is by the clock, and a target that waits its turn is not slowed meanwhile.
pub fn alternate(
    workload: Workload,
    env: &[(&str, &str)],
    count: usize,
    milliseconds: u64,
) -> Vec<Pair> {
    let mut target = workload.start(false);
    let traced = |target: &mut Running| {
        let trace = Trace::attach_with(target.pid(), &[], env);
        // A window opens at once. A random lead-in makes a slice hold its fair share of them.
        target.run(fastrand::u64(100..100 + milliseconds / 3));
        let slice = target.run(milliseconds);
        let report = trace.stop();
        let figure = |name| report.process()["overhead"][name].as_f64().expect("a ratio");
        (slice, Some(["ratio", "observed_ratio"].map(figure)))
    };
    let pair = |index: usize| {
        let before = index.is_multiple_of(2).then(|| target.run(UNTRACED_MS));
        let (traced, reported) = traced(&mut target);
        Pair { untraced: before.unwrap_or_else(|| target.run(UNTRACED_MS)), traced, reported }
    };
    (0..count).map(pair).collect()
}

/// Two targets that take turns, one of them under a tool that traces all the time.
pub fn twins(workload: Workload, peer: Peer) -> Option<Vec<Pair>> {
    let mut traced = workload.start(matches!(peer, Peer::Heaptrack));
    let _attached = match peer {
        Peer::Attached(tool) => Some(tool.attach(traced.pid(), &traced.files)?),
        Peer::Heaptrack => None,
    };
    let mut untraced = workload.start(false);
    traced.run(TWIN_MS);
    let pair =
        |_| Pair { untraced: untraced.run(TWIN_MS), traced: traced.run(TWIN_MS), reported: None };
    Some((0..TWIN_PAIRS).map(pair).collect())
}
