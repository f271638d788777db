//! The settings that `trace`, `attach` and `daemon` share.

use std::str::FromStr;

use serde_json::{Value, json};

use super::{
    field::Item,
    table::{option, settings, switch},
    value,
};
use crate::{
    session::{Options, Sampling},
    units,
};

settings! {
    /// Changes to some [`Options`], which is where their defaults are.
    #[derive(Clone, Debug, PartialEq)]
    Tracing {
        exact: bool = "tracing.exact", value::switch,
            flag switch("exact", "Record every allocation, with no sampling and no budget")
                .conflicts_with("sample-interval");
        sample_interval: Option<u64> = "tracing.sample_interval", value::sample_interval,
            flag option("sample-interval", "SIZE",
                "Fix the mean bytes between samples [default: adaptive]");
        overhead_budget: Option<Budget> = "tracing.overhead_budget", Budget::from_str,
            flag option("overhead-budget", "SHARE", format!(
                "The most of its time that any thread of the target may lose, or `off` \
                 [default: {}%]", 100.0 * Options::default().budget.unwrap_or_default()));
        depth: Option<u32> = "tracing.depth", value::depth,
            flag option("depth", "N",
                format!("Frames kept of each stack [default: {}]", Options::default().depth));
        follow_forks: bool = "tracing.follow_forks", value::switch,
            flag switch("follow-forks", "Trace child processes too");
        wrappers: Vec<String> = "tracing.wrappers", value::wrapper,
            flag option("wrapper", "REGEX",
                "Blame the callers of functions whose names match, as for an allocator; repeatable");
        no_census: bool = "tracing.no_census", value::switch,
            flag switch("no-census", "Use probes only, and take no census of the heap");
    }
}

impl Tracing {
    /// The changes that spell out all of `options`.
    pub fn of(options: &Options) -> Self {
        let exact = options.sampling == Sampling::Exact;
        let fixed = if let Sampling::Fixed(bytes) = options.sampling { Some(bytes) } else { None };
        Self {
            exact,
            sample_interval: fixed,
            overhead_budget: (!exact).then_some(Budget(options.budget)),
            depth: Some(options.depth),
            follow_forks: options.follow_forks,
            wrappers: options.wrappers.clone(),
            no_census: !options.census,
        }
    }

    /// Whether there is a budget beside `--exact`, which only `off` agrees with.
    pub fn conflicts(&self) -> bool {
        self.exact && self.overhead_budget.is_some_and(|budget| budget.0.is_some())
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
        base.wrappers.extend(self.wrappers.iter().cloned());
        base.census &= !self.no_census;
        base
    }
}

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

impl Item for Budget {
    fn json(&self) -> Value {
        self.0.map_or(json!("off"), |share| json!(share))
    }
}
