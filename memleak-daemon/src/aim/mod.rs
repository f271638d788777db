//! Aiming: once a census knows what grows, probes need only name where it is allocated. Pure.
//!
//! A probe after a call leaves a mark on the block that it returned. Nothing probes `free`: later
//! censuses tell which marked blocks are still there.

mod gaps;
mod habit;
mod kin;
mod lasting;
mod marks;
pub mod places;
mod quarry;
mod roster;
mod tally;
mod traffic;
mod turns;

pub use habit::Source;
pub use kin::{Example, Kin, Sampler, owners};
pub use lasting::Hunt;
pub use marks::{Covered, Marks};
pub use quarry::Quarry;
pub use roster::{Candidate, OF_ROOM, Roster};
pub use tally::{Lasting, Pile};
pub use traffic::{Exposure, Hits, Traffic};
pub use turns::{Turn, Turns};
