//! The options that several commands share.

pub mod filter;
pub mod flags;
pub mod format;
pub mod output;
pub mod pid;
pub mod progress;
pub mod scan;
pub mod selector;
pub mod socket;
pub mod symbol;
pub mod traced;
pub mod tracing;
