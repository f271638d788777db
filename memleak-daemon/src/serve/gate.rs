//! The tracer, which is started when first needed, so that watching takes no privileges.

use std::{
    sync::mpsc::Sender,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::select::Selection;
use crate::{
    census::Allowance,
    session::{Notice, Size, Tracer},
    watch::{Identity, Seen},
};

/// How long the kernel programs and their tables stay loaded with nothing to trace.
pub const LINGER: Duration = Duration::from_secs(10);

pub struct Gate {
    tracer: Option<Tracer>,
    last_used: Option<Instant>,
    notices: Sender<Notice>,
    /// Says which children may be followed.
    selection: Selection,
}

impl Gate {
    pub fn new(notices: Sender<Notice>, selection: Selection) -> Self {
        Self { tracer: None, last_used: None, notices, selection }
    }

    pub fn tracer(&mut self) -> Result<Tracer> {
        self.last_used = Some(Instant::now());
        if let Some(tracer) = &self.tracer {
            return Ok(tracer.clone());
        }
        let notices = self.notices.clone();
        let tracer = Tracer::start(Size::Large, Allowance::background(), move |notice| {
            drop(notices.send(notice))
        })?;
        let selection = self.selection.clone();
        let tracer = tracer.following_only(move |pid| {
            Identity::of(pid).and_then(Seen::read).is_some_and(|seen| selection.may_pick(&seen))
        });
        Ok(self.tracer.insert(tracer).clone())
    }

    pub fn traces(&self, pid: u32) -> bool {
        self.tracer.as_ref().is_some_and(|tracer| tracer.traces(pid))
    }

    /// Unloads the tracer, unless it was lately asked for. Returns whether it did.
    pub fn unload(&mut self) -> bool {
        self.last_used.is_some_and(|at| at.elapsed() > LINGER) && self.tracer.take().is_some()
    }
}
