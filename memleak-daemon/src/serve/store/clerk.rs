//! The one thread that touches the state folder, so that no other hangs with it.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::Store;
use crate::patience::{Pulse, Stuck};

type Job = Box<dyn FnOnce(&mut Store) + Send>;

pub struct Clerk {
    jobs: Sender<Job>,
    pulse: Pulse,
    /// Closes when the last job is over.
    last: Receiver<()>,
}

impl Clerk {
    pub fn start(mut store: Store) -> Result<Self> {
        let (jobs, waiting) = mpsc::channel::<Job>();
        let work = move || waiting.into_iter().for_each(|job| job(&mut store));
        let thread = thread::Builder::new().name("store".to_owned()).spawn(work)?;
        Ok(Self { jobs, pulse: Pulse::of(&thread), last: mpsc::channel().1 })
    }

    /// Gives up on a job that gets stuck, and refuses others at once until that one is over.
    pub fn run<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        ensure!(self.is_free_within(Duration::ZERO), Stuck);
        let ((sender, result), (busy, last)) = (mpsc::channel(), mpsc::channel());
        self.last = last;
        let _ = self.jobs.send(Box::new(move |store| {
            let outcome = job(store);
            drop(busy);
            let _ = sender.send(outcome);
        }));
        self.pulse.receive(&result)?.context("an internal error")?
    }

    pub fn is_free_within(&self, time: Duration) -> bool {
        self.last.recv_timeout(time) != Err(RecvTimeoutError::Timeout)
    }
}
