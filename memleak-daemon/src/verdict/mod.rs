//! Evidence in, verdicts and their reasons out. Pure.
//!
//! Each kind of evidence is read for what it shows, and for what there is to doubt in that. Only
//! `decide` turns a reading into a verdict, once. Only `present` changes one, by newer evidence.

mod aimed;
mod census;
mod decide;
mod doubts;
mod evidence;
mod groups;
mod headline;
mod history;
mod join;
mod judge;
mod present;
mod reading;
mod resident;
mod run;
pub mod service;
mod structures;
mod sum;
mod summary;
mod tense;
mod warming;
mod windows;

pub use aimed::is_explained;
pub use census::{add_sites, lead};
pub use decide::Judgement;
pub use evidence::{Censuses, Coverage, Evidence, Facts, Loss, Losses};
pub use groups::{callers, innermost};
pub use headline::headline;
pub use join::relate;
pub use judge::{Verdicts, judge, judge_heap};
pub use present::{carry_on, inherit};
pub use run::judge_run;
pub use structures::{gather, structures};
pub use summary::conclude;
pub use windows::LEAST_MOMENTS;
