//! What the other threads tell the one that runs a trace.

use std::process::ExitStatus;

use anyhow::{Error, Result};

use crate::session::Notice;

pub(super) enum Message {
    Notice(Notice),
    Signal,
    Untraced(Error),
    Unscanned(Error),
    Finished(Result<ExitStatus>),
}
