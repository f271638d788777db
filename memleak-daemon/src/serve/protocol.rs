//! What passes over the control socket: a line of JSON each way, one request to a connection.
//!
//! A long command sends other lines before its [`Reply::Done`] or [`Reply::Error`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    scan::{self, Export, Progress, Query},
    session::Options,
    trend::IntervalOp,
};

/// The longest request, in bytes.
pub const MAX_REQUEST: usize = 64 << 10;

/// Each variant names what [`Reply::Done`] then carries.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    /// `Listing`.
    List,
    /// The daemon's own tracing `Options`.
    Defaults,
    /// `Listed`, once the probes are live or, where there can be none, its heap is being counted.
    Attach { pid: u32, options: Option<Options> },
    /// `Listed`, once the probes are out.
    Detach { pid: u32 },
    /// `Report`, of one process or of every traced one.
    Report {
        pid: Option<u32>,
        #[serde(default)]
        min_age: Duration,
    },
    /// `Report`, with only the site whose id starts with `site`.
    Stack { site: String, pid: Option<u32> },
    /// `Listed`.
    Baseline { pid: u32 },
    /// Two `Report`s: the baseline and the present. Reading the present's categories can stall the
    /// process, and `sites_only` leaves that out.
    SinceBaseline {
        pid: u32,
        #[serde(default)]
        sites_only: bool,
    },
    /// `Listed`.
    Interval { pid: u32, op: IntervalOp },
    /// `Report`, after a [`Reply::Export`] for each piece of each export.
    Scan { pid: u32, options: scan::Options, exports: Vec<Export>, min_age: Duration },
    /// `Inspection`.
    Inspect { pid: u32, query: Query },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    Progress(Progress),
    /// The client writes the file, so the daemon never opens a path that a client names.
    Export(Export, String),
    /// Sent after a few seconds of silence.
    Working,
    Done(T),
    Error(String),
}
