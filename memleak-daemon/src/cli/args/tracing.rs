//! The options that `trace`, `attach` and `daemon` share.

use std::{str::FromStr, time::Duration};

use memleak_common::MAX_DEPTH;

use crate::{
    session::{Options, Sampling},
    units,
};

/// A share of each thread's time, or `None` for `off`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget(pub Option<f64>);

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(Self(None));
        }
        let ratio = units::parse_ratio(text).ok().filter(|ratio| (0.0001..1.0).contains(ratio));
        ratio
            .map(|ratio| Self(Some(ratio)))
            .ok_or_else(|| "expected `off`, or a share from 0.01% to 99%, such as 2%".to_owned())
    }
}

pub fn parse_sample_interval(text: &str) -> Result<u64, String> {
    let bytes = Some(units::parse_size(text)?).filter(|bytes| (1..=1 << 31).contains(bytes));
    bytes.ok_or_else(|| {
        "expected a size from 1 byte to 2GiB; to record everything, use --exact".to_owned()
    })
}

pub fn parse_depth(text: &str) -> Result<u32, String> {
    let depth = text.trim().parse().ok().filter(|depth| (1..=MAX_DEPTH as u32).contains(depth));
    depth.ok_or_else(|| format!("expected a number of frames from 1 to {MAX_DEPTH}"))
}

pub fn parse_interval(text: &str) -> Result<Duration, String> {
    let period = units::parse_duration(text)?;
    let range = Duration::from_millis(10)..=Duration::from_secs(86_400);
    range.contains(&period).then_some(period).ok_or("expected from 10ms to 1day".to_owned())
}

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct TracingArgs {
    /// Record every allocation, with no sampling and no budget
    #[arg(long, conflicts_with_all = ["sample_interval"])]
    pub exact: bool,

    /// Fix the mean bytes between samples [default: adaptive]
    #[arg(long, value_name = "SIZE", value_parser = parse_sample_interval)]
    pub sample_interval: Option<u64>,

    /// The most of its time that any thread of the target may lose, or `off` [default: 2%]
    #[arg(long, value_name = "SHARE")]
    pub overhead_budget: Option<Budget>,

    /// Frames kept of each stack [default: 128]
    #[arg(long, value_name = "N", value_parser = parse_depth)]
    pub depth: Option<u32>,

    /// Trace child processes too
    #[arg(long)]
    pub follow_forks: bool,
}

impl TracingArgs {
    /// Whether there is a budget beside `--exact`, which only `off` agrees with.
    pub fn conflicts(&self) -> bool {
        self.exact && self.overhead_budget.is_some_and(|budget| budget.0.is_some())
    }

    pub fn exit_on_conflict(&self) {
        if self.conflicts() {
            crate::cli::exit::misuse(
                "--exact records everything, so it can't keep an --overhead-budget; give one of them",
            );
        }
    }

    /// `base`, changed by the options that were given.
    pub fn over(&self, mut base: Options) -> Options {
        if let Some(Budget(budget)) = self.overhead_budget {
            base.budget = budget;
            if budget.is_some() && base.sampling == Sampling::Exact {
                base.sampling = Sampling::Adaptive;
            }
        }
        if let Some(interval) = self.sample_interval {
            base.sampling = Sampling::Fixed(interval);
        }
        if self.exact {
            (base.sampling, base.budget) = (Sampling::Exact, None);
        }
        base.depth = self.depth.unwrap_or(base.depth);
        base.follow_forks |= self.follow_forks;
        base
    }
}
