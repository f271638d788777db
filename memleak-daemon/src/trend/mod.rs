//! What was live, and when: age intervals, resident memory and slopes. Pure: time is passed in.

mod history;
mod record;
mod resident;
mod shutdown;
mod slope;
mod timeline;

pub use history::{Courses, History, IntervalOp};
pub use record::Course;
pub use resident::{Resident, ResidentLog};
pub use shutdown::{before_shutdown, longest_shutdown};
pub use slope::{Slope, median};
pub use timeline::{Interval, MOST_INTERVALS, Merge, Timeline, seconds};
