//! Decides whether a report, or a diff, passes `--fail-on`, and says why. Pure.

mod diff;
mod report;
mod ruling;

pub use diff::judge_diff;
pub use report::judge;
pub use ruling::{FailOn, Ruling};
