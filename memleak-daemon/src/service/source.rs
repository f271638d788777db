//! What watches one process: probes, or censuses alone.

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use super::counter::Counter;
use crate::{
    model::{Ended, Process},
    report::filter::drop_younger,
    session::Session,
    verdict::service::Trail,
};

#[derive(Clone)]
pub enum Source {
    Probes(Arc<Session>),
    Count(Arc<Counter>),
}

impl Source {
    /// `None` before the first census of a count.
    pub fn report(&self, min_age: Duration) -> Result<Option<Process>> {
        match self {
            Self::Probes(session) => Ok(Some(session.report(min_age))),
            Self::Count(counter) => {
                let mut report = counter.report().map(Arc::unwrap_or_clone);
                report.iter_mut().try_for_each(|report| drop_younger(report, min_age))?;
                Ok(report)
            }
        }
    }

    /// With no least age, there is nothing to fail.
    pub fn whole_report(&self) -> Option<Arc<Process>> {
        match self {
            Self::Probes(session) => Some(Arc::new(session.report(Duration::ZERO))),
            Self::Count(counter) => counter.report(),
        }
    }

    pub fn process(&self) -> Arc<crate::target::Process> {
        match self {
            Self::Probes(session) => session.process().clone(),
            Self::Count(counter) => counter.process.clone(),
        }
    }

    pub fn session(&self) -> Option<&Arc<Session>> {
        if let Self::Probes(session) = self { Some(session) } else { None }
    }

    pub fn trail(&self) -> Option<Arc<Trail>> {
        self.session()?.trail().map(Arc::new)
    }

    /// Why it has ended by itself, if it has.
    pub fn ended(&self) -> Option<Ended> {
        match self {
            Self::Probes(session) => session.ended(),
            Self::Count(counter) => counter.report()?.ended,
        }
    }
}
