//! Closes links while the pilot flies on. The probes are out at once, but the kernel then takes
//! 100 ms or more to let go of them.

use std::thread::{self, JoinHandle};

use memleak_common::Group;

use super::priority;
use crate::model::{Nanos, SECOND};

/// With this many threads at work, no further window opens.
const MOST: usize = 16;

/// Dropping it waits for them all.
#[derive(Default)]
pub(super) struct Closers(Vec<(Option<Group>, JoinHandle<()>)>);

impl Closers {
    /// When to ask again.
    pub const SOON: Nanos = SECOND / 50;

    /// If no thread can be made, `close` is dropped, which closes its links too.
    pub fn start(&mut self, group: Group, close: impl FnOnce() + Send + 'static) {
        self.spawn(Some(group), close);
    }

    /// A window's blocks must be read before they can be freed unseen, so that can't wait for the
    /// close.
    pub fn read(&mut self, read: impl FnOnce() + Send + 'static) {
        self.spawn(None, || {
            priority::take_turns();
            read();
        });
    }

    pub fn is_busy(&mut self, group: Group) -> bool {
        self.reap();
        self.0.iter().any(|closer| closer.0 == Some(group))
    }

    /// Whether the last window's blocks are still being read, or too many links are closing.
    pub fn is_behind(&mut self) -> bool {
        self.reap();
        self.0.len() >= MOST || self.0.iter().any(|closer| closer.0.is_none())
    }

    pub fn wait(&mut self) {
        self.0.drain(..).for_each(|closer| drop(closer.1.join()));
    }

    fn reap(&mut self) {
        self.0.retain(|closer| !closer.1.is_finished());
    }

    fn spawn(&mut self, group: Option<Group>, work: impl FnOnce() + Send + 'static) {
        let thread = thread::Builder::new().name("closer".into()).spawn(work);
        self.0.extend(thread.map(|thread| (group, thread)));
    }
}

impl Drop for Closers {
    fn drop(&mut self) {
        self.wait();
    }
}
