//! Evidence in, verdicts and their reasons out. Pure.
//!
//! Each kind of evidence is read for what it shows, and for what there is to doubt in that. Only
//! `decide` turns a reading into a verdict, once, and nothing changes it afterwards.

mod census;
mod decide;
mod doubts;
mod evidence;
mod headline;
mod history;
mod judge;
mod reading;
mod resident;
mod sum;
mod summary;
mod windows;

pub use decide::Judgement;
pub use evidence::{Censuses, Coverage, Evidence, Facts, Loss, Losses};
pub use headline::headline;
pub use judge::{Verdicts, judge};
pub use summary::{callers, conclude};
pub use windows::LEAST_MOMENTS;
