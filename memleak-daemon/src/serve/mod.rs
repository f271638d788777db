//! The daemon: discovery, HTTP, metrics, the control socket and saved state.
