//! A service's processes: which they are, which of them to watch, and what they have shown.

mod counter;
mod crew;
mod forked;
mod gauge;
mod record;
mod roster;
mod selector;
mod source;

pub use counter::Counter;
pub use crew::Crew;
pub use forked::of_forks;
pub use record::{Record, report_and_tip};
pub use roster::quickened;
pub use selector::Selector;
pub use source::Source;
