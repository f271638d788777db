//! What the other threads tell the one that runs a trace.

use std::process::ExitStatus;

use anyhow::{Error, Result};

use crate::session::Notice;

/// The first question that has no answer yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Sought {
    #[default]
    Growth,
    Type,
    Line,
    Nothing,
}

impl Sought {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Growth => "looking for growth",
            Self::Type => "looking for what grows",
            Self::Line => "looking for the line that allocates it",
            Self::Nothing => "all that is seen to grow has its line",
        }
    }
}

pub(super) enum Message {
    Notice(Notice),
    Signal,
    /// What has just been learnt of the process with this id, and what is still sought in it.
    Answers(u32, Vec<String>, Sought),
    Untraced(Error),
    Unscanned(Error),
    Finished(Result<ExitStatus>),
}
