//! The daemon: discovery, HTTP, metrics, the control socket and saved state.

pub mod client;
pub mod listing;
pub mod paths;
pub mod protocol;
