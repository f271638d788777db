//! Holds the target's loss to a budget by taking the probes out. Pure: time is passed in.
//!
//! Time lost in probes is a debt, which the budget pays off as time passes. While the debt stays
//! small the probes stay in. Past its limit they come out until it is paid, so a busy target is
//! seen in windows, and the bound holds at any allocation rate.

use super::LANES;

const MILLISECOND: f64 = 1e6;
/// The debt at which a window ends, and the larger one allowed to a target that has been calm.
const WINDOW_DEBT: f64 = 8.0 * MILLISECOND;
const BURST_DEBT: f64 = 36.0 * MILLISECOND;
const PAID: f64 = 0.1 * WINDOW_DEBT;
/// Where closing takes 100 ms or more, a short window would cost as much and see less.
const SLOW_LINK_DEBT: f64 = 60.0 * MILLISECOND;
/// How long the probes must stay in to count as calm: at first, and after a gap.
const FIRST_TRIAL: f64 = 20.0 * MILLISECOND;
const PROBATION: f64 = 3000.0 * MILLISECOND;
/// The longest start of a window that stands for the gap before it.
const LONGEST_SAMPLE: f64 = 500.0 * MILLISECOND;

/// Hits cost a real program more than the loop that measured them, as each one cools its caches.
/// In a busy window they are charged at a rate that makes the bound hold by the clock alone.
const MARKUP: f64 = 1.25;
const BUSY_MARKUP: f64 = 3.0;
/// A window is busy past this share of the time, or so many times what the budget pays for.
const BUSY_LOAD: (f64, f64) = (0.05, 1.5);
/// A brief window costs only while the target runs, and one that shares its core has less time to lose.
const BRIEF_MARKUP: f64 = 1.6;
/// By the benchmark, an aimed hit costs this many times what the loop's did. Its caches are cold, and
/// it has a share in the patching of code.
pub const AIMED_COST: f64 = 1.8;

/// A thread that loses more than this share of its time falls behind. A brief window ends once it
/// is that far behind.
const STALL: (f64, f64) = (0.25, 0.5 * MILLISECOND);
/// A glance is brief only for this long. One that lasts may be the start of calm.
const GLANCE: f64 = 50.0 * MILLISECOND;
/// An aimed window makes way for the other kinds after this long.
const LONGEST_AIMED: f64 = 300.0 * MILLISECOND;

/// What the probes are, for as long as they are in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    /// They see every call, in windows that are long enough for a verdict.
    Whole,
    /// The same, in windows that are too brief to stall the target.
    Glance,
    /// They see some calls, in such windows.
    Aimed,
    /// They are meant to stay in, and come out if a call turns hot.
    Cold,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Open,
    Close,
}

#[derive(Clone, Copy)]
enum State {
    In {
        since: f64,
        trial: f64,
        spent: f64,
        behind: f64,
    },
    /// `rest` is the random wait that remains once the debt is paid.
    Out {
        rest: f64,
        closing: bool,
    },
}

pub struct Governor {
    /// Nanoseconds of debt paid in each nanosecond.
    rate: f64,
    slow_links: bool,
    debts: [f64; LANES],
    state: State,
    manner: Manner,
    sample: f64,
    spent: f64,
    /// The share of its time that the busiest thread was losing when the probes last came out.
    load: f64,
    now: f64,
    random: fastrand::Rng,
}

impl Governor {
    /// Starts with the probes in.
    pub fn new(rate: f64, slow_links: bool, now: u64, seed: u64) -> Self {
        let state = State::In { since: now as f64, trial: FIRST_TRIAL, spent: 0.0, behind: 0.0 };
        Self {
            rate,
            slow_links,
            debts: [0.0; LANES],
            state,
            manner: Manner::Whole,
            sample: LONGEST_SAMPLE,
            spent: 0.0,
            load: 0.0,
            now: now as f64,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Takes what each lane has lost since the last step.
    pub fn step(&mut self, now: u64, lost: &[u64; LANES]) -> Option<Change> {
        let elapsed = (now as f64 - self.now).max(0.0);
        let (before, mut most) = (self.debt(), 0f64);
        self.now = now as f64;
        // Hits go on while the links close, and on a crowded machine for longer than the window.
        let in_window = match &mut self.state {
            State::Out { closing, .. } => std::mem::take(closing),
            State::In { .. } => !self.is_calm(),
        };
        let busy_markup = match self.manner {
            Manner::Whole | Manner::Glance => BUSY_MARKUP,
            Manner::Aimed | Manner::Cold => MARKUP,
        };
        let is_brief = matches!(self.manner, Manner::Glance | Manner::Aimed) && in_window;
        let surcharge = if is_brief && lost.iter().any(|&it| it as f64 > STALL.0 * elapsed) {
            BRIEF_MARKUP
        } else {
            1.0
        };
        let busy_loss = BUSY_LOAD.0.min(BUSY_LOAD.1 * self.rate) * elapsed;
        let worst = MARKUP * lost.iter().copied().max().unwrap_or(0) as f64;
        for (debt, &lost) in self.debts.iter_mut().zip(lost) {
            let lost = lost as f64;
            let markup = if in_window && lost > busy_loss { busy_markup } else { MARKUP };
            // No thread loses more time than passes, but a lane may be read late.
            let lost = (markup * lost).min(elapsed.max(lost));
            *debt = (*debt + surcharge * lost - self.rate * elapsed).max(0.0);
            most = most.max(lost);
        }
        let (debt, limit, is_brief) = (self.debt(), self.limit(), self.is_brief());
        match &mut self.state {
            State::In { since, spent, behind, .. } => {
                *spent += most;
                *behind = (*behind + worst - STALL.0 * elapsed).max(0.0);
                let is_over = self.manner == Manner::Aimed && self.now - *since >= LONGEST_AIMED;
                if debt < limit && !is_over && !(is_brief && *behind >= STALL.1) {
                    return None;
                }
                self.close(most / elapsed.max(1.0))
            }
            State::Out { rest, .. } => {
                *rest -= (elapsed - before / self.rate).max(0.0);
                if debt > PAID || *rest > 0.0 {
                    return None;
                }
                self.state =
                    State::In { since: self.now, trial: PROBATION, spent: 0.0, behind: 0.0 };
                Some(Change::Open)
            }
        }
    }

    /// Ends the window, if the probes are in. `lately` is the least that the load can be.
    pub fn close(&mut self, lately: f64) -> Option<Change> {
        let State::In { since, spent, .. } = self.state else { return None };
        self.load = (spent / (self.now - since).max(1.0)).max(lately).min(1.0);
        self.spent = spent;
        let window = if self.slow_links { SLOW_LINK_DEBT } else { WINDOW_DEBT };
        // At the same load, the next window lasts about this long.
        self.sample = match self.manner {
            Manner::Glance if self.is_brief() => 0.9 * (self.now - since),
            Manner::Whole | Manner::Glance => (0.9 * window / self.load).min(LONGEST_SAMPLE),
            Manner::Aimed | Manner::Cold => self.sample,
        };
        // Jitter keeps the windows from falling in step with the target's own periods.
        let rest = self.random.f64() * 0.3 * window.min(self.debt()) / self.rate;
        self.state = State::Out { rest, closing: true };
        Some(Change::Close)
    }

    /// Answers an [`Change::Open`] that can't be followed yet.
    pub fn put_off(&mut self, wait: u64) {
        self.state = State::Out { rest: wait as f64, closing: false };
    }

    /// Of the window that is opening.
    pub fn set_manner(&mut self, manner: Manner) {
        if (self.manner, manner) == (Manner::Whole, Manner::Glance) && self.load > STALL.0 {
            self.sample = self.sample.min(STALL.1 / (self.load - STALL.0));
        }
        self.manner = manner;
    }

    /// The first so many nanoseconds of a window that sees every call stand for the gap as well.
    pub fn sample(&self) -> u64 {
        self.sample as u64
    }

    /// What the last window cost.
    pub fn spent(&self) -> f64 {
        self.spent
    }

    pub fn is_in(&self) -> bool {
        matches!(self.state, State::In { .. })
    }

    /// The links can change kind, when the thread that they were tied to exits.
    pub fn set_slow_links(&mut self, slow: bool) {
        self.slow_links = slow;
    }

    /// Starts the window's clock once its probes are all in.
    pub fn opened(&mut self, now: u64) {
        if let State::In { since, spent, .. } = &mut self.state {
            (*since, *spent) = (now as f64, 0.0);
        }
    }

    /// The most that a thread lost while the links took this long to close, and that no program
    /// counted: a perf event goes on trapping after its program is gone.
    pub fn uncounted(&self, closing: u64) -> u64 {
        if self.slow_links { (self.load * closing as f64) as u64 } else { 0 }
    }

    /// How long until the next step is due. No thread can pass the limit by much in that time.
    pub fn patience(&self) -> u64 {
        let wait = match self.state {
            // A load that the start of a window did not show is not likely to come at once.
            State::In { since, behind, .. } if self.is_brief() => {
                (STALL.1 - behind).max((self.now - since) / 4.0).min(self.limit() - self.debt())
            }
            State::In { .. } => self.limit() - self.debt(),
            State::Out { rest, .. } => self.debt() / self.rate + rest,
        };
        wait.clamp(0.5 * MILLISECOND, BURST_DEBT) as u64
    }

    /// Whether the probes have stayed in for long enough to call tracing continuous.
    pub fn is_calm(&self) -> bool {
        matches!(self.manner, Manner::Whole | Manner::Glance)
            && matches!(self.state, State::In { since, trial, .. } if self.now - since >= trial)
    }

    fn is_brief(&self) -> bool {
        match (self.manner, self.state) {
            (Manner::Glance, State::In { since, .. }) => self.now - since < GLANCE,
            (manner, _) => manner == Manner::Aimed,
        }
    }

    fn debt(&self) -> f64 {
        self.debts.iter().copied().fold(0.0, f64::max)
    }

    fn limit(&self) -> f64 {
        match (self.slow_links, self.is_calm()) {
            (true, _) => SLOW_LINK_DEBT,
            (false, true) => BURST_DEBT,
            (false, false) => WINDOW_DEBT,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    struct Run {
        lost: u64,
        closed_at: Vec<u64>,
        calm: bool,
    }

    /// `load` gives the share of its time that the target loses while the probes are in.
    fn run(seconds: u64, closing: u64, load: impl Fn(u64) -> f64) -> Run {
        let mut governor = Governor::new(0.02, closing > 50_000_000, 0, 7);
        let (mut now, mut open, mut extra) = (0, true, 0);
        let mut run = Run { lost: 0, closed_at: Vec::new(), calm: false };
        while now < seconds * SECOND {
            let wait = governor.patience() + extra;
            let mut lost = [0; LANES];
            lost[3] = (load(now) * if open { wait } else { extra } as f64) as u64;
            (now, run.lost, extra) = (now + wait, run.lost + lost[3], 0);
            match governor.step(now, &lost) {
                Some(Change::Close) => {
                    (open, extra) = (false, closing);
                    run.closed_at.push(now);
                }
                Some(Change::Open) => open = true,
                None => {}
            }
        }
        Run { calm: governor.is_calm(), ..run }
    }

    #[test]
    fn a_light_load_is_never_interrupted() {
        let run = run(60, 0, |_| 0.015);
        assert!(run.closed_at.is_empty() && run.calm);
    }

    #[test]
    fn the_budget_holds_at_any_load() {
        for (load, closing) in [(0.03, 0), (0.2, 1_000_000), (1.0, 5_000_000), (1.0, 200_000_000)] {
            let share = run(1000, closing, |_| load).lost as f64 / (1000 * SECOND) as f64;
            assert!((0.005..0.0204).contains(&share), "{share} at load {load}");
        }
    }

    #[test]
    fn a_load_just_over_the_budget_leaves_room_for_cold_caches() {
        let share = run(1000, 0, |_| 0.035).lost as f64 / (1000 * SECOND) as f64;
        assert!(share < 0.02 / 2.5, "{share}");
    }

    #[test]
    fn a_burst_is_cut_within_100_ms_and_calm_returns_after_it() {
        let burst = 10 * SECOND..20 * SECOND;
        let run = run(30, 0, |now| if burst.contains(&now) { 1.0 } else { 0.001 });
        assert!((burst.start..burst.start + SECOND / 10).contains(&run.closed_at[0]));
        assert!(run.calm && run.closed_at.last() < Some(&(21 * SECOND)));
    }

    #[test]
    fn a_brief_window_ends_before_a_thread_is_a_millisecond_behind() {
        for manner in [Manner::Glance, Manner::Aimed] {
            let (mut governor, mut now, mut stall, mut windows) =
                (Governor::new(0.014, false, 0, 7), 0, 0, 0);
            governor.set_manner(manner);
            while now < 10 * SECOND {
                let wait = governor.patience();
                let lost = if governor.is_in() { wait } else { 0 };
                (now, stall) = (now + wait, stall + lost);
                assert!(stall <= SECOND / 1000, "{stall} in {manner:?}");
                if governor.step(now, &[lost; LANES]) == Some(Change::Close) {
                    (stall, windows) = (0, windows + 1);
                }
            }
            assert!(windows > 50, "{windows}");
        }
    }

    #[test]
    fn a_busy_target_loses_little_to_the_first_window() {
        assert!(run(1, 0, |_| 1.0).closed_at[0] < 10_000_000);
    }
}
