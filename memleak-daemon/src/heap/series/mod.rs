//! Census after census of one heap, in bounded space.

mod ages;
mod history;
mod track;

pub use ages::Ages;
pub use history::{Series, Slack};
pub use track::{Level, SETTLED, Track};
