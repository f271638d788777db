//! The daemon: discovery, HTTP, metrics, the control socket and saved state.
//!
//! Three threads (`workers`) watch the machine, refresh the reports and save them. Each change is
//! published as a `snapshot`, which is all that HTTP reads.
//!
//! From the top: `run`; `workers`, `control` and `http`; `steer`; `auto`; `attach`; `unprobed` and `ending`; the state in
//! `daemon`; and its parts, which know nothing of it.

mod accept;
mod archive;
mod attach;
mod auto;
pub mod client;
mod control;
mod daemon;
mod ending;
mod gate;
mod http;
pub mod log;
mod metrics;
mod overview;
mod paths;
pub mod protocol;
mod run;
mod select;
mod services;
pub mod settings;
mod shared;
mod snapshot;
mod steer;
mod store;
mod traced;
mod unprobed;
mod workers;

pub use run::run;
