//! Where a process keeps its memory, read from procfs and its cgroup.

mod categories;
pub mod cgroup;
mod limit;
mod map;
mod outlook;
mod reconcile;
mod status;
mod watch;

pub use categories::read_categories;
pub use limit::{read_limit, spare_bytes};
pub use map::read_map;
pub use outlook::{Outlook, recent_slope, thin_in};
pub use status::{read_oom_kills, read_proportional, read_resident};
pub use watch::Watch;
