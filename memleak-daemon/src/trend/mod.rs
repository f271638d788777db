//! What was live, and when: age intervals, resident memory and slopes. Pure: time is passed in.

mod history;
mod record;
mod resident;
mod slope;
mod timeline;

pub use history::{Courses, History, IntervalOp};
pub use record::Course;
pub use resident::{Resident, ResidentLog};
pub use slope::{Slope, median};
pub use timeline::{Interval, MOST_INTERVALS, Merge, Timeline, seconds};
