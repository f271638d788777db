//! The daemon: discovery, HTTP, metrics, the control socket and saved state.
//!
//! Three threads (`workers`) watch the machine, refresh the reports and save them. Each change is
//! published as a `snapshot`, which is all that HTTP reads.

mod accept;
mod archive;
mod attach;
mod auto;
pub mod client;
mod control;
mod daemon;
mod http;
pub mod listing;
pub mod log;
mod metrics;
mod paths;
pub mod protocol;
mod run;
pub mod select;
pub mod settings;
mod snapshot;
mod steer;
mod store;
mod traced;
mod watch;
mod workers;

pub use run::run;
