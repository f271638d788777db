//! What all sessions share: the kernel programs, and the thread that reads their ring.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use anyhow::Result;
use memleak_common::Target;

use super::{
    floor::Floor,
    priority,
    reader::{Reader, Route},
};
use crate::{
    locks::lock,
    own_heap,
    probe::{Kernel, Size, Tables, Waiter},
};

/// The longest that an event waits when the kernel programs see no reason to wake the reader.
const PATIENCE_MS: u16 = 50;

pub(super) struct Core {
    pub kernel: Kernel,
    pub floor: Floor,
    reader: Mutex<Reader>,
    /// How many sessions have a slot, for those who can't wait for the reader.
    sessions: AtomicUsize,
}

impl Core {
    pub fn start(size: Size) -> Result<Arc<Self>> {
        let (kernel, ring, waiter) = Kernel::load(size)?;
        let (reader, sessions) = (Mutex::new(Reader::new(ring)), AtomicUsize::new(0));
        let core = Arc::new(Self { kernel, floor: Floor::default(), reader, sessions });
        let weak = Arc::downgrade(&core);
        thread::Builder::new().name("reader".into()).spawn(move || read(&weak, &waiter))?;
        Ok(core)
    }

    pub fn reader(&self) -> MutexGuard<'_, Reader> {
        lock(&self.reader)
    }

    pub fn sessions(&self) -> usize {
        self.sessions.load(Relaxed)
    }
}

fn read(core: &Weak<Core>, waiter: &Waiter) {
    priority::hasten();
    while let Some(core) = core.upgrade() {
        Waiter::arm(core.kernel.tables.global());
        core.reader().drain(&core.kernel.tables);
        core.kernel.flush_log();
        drop(core);
        waiter.wait(PATIENCE_MS);
    }
    own_heap::trim();
}

/// One session's place in the kernel's tables.
#[derive(Clone)]
pub(super) struct Seat {
    pub core: Arc<Core>,
    pub slot: u16,
}

impl Seat {
    pub fn take(core: &Arc<Core>, route: Route) -> Result<Self> {
        let slot = core.reader().add(route, &core.kernel.tables)?;
        core.sessions.fetch_add(1, Relaxed);
        Ok(Self { core: core.clone(), slot })
    }

    /// Call it once, when the links are closed.
    pub fn leave(&self) {
        let _ = self.core.kernel.set_slot(self.target().tgid.get() as u32, None);
        self.core.reader().remove(self.slot);
        self.core.sessions.fetch_sub(1, Relaxed);
    }

    pub fn tables(&self) -> &Tables {
        &self.core.kernel.tables
    }

    /// Another session's, once this one has left.
    pub fn target(&self) -> &Target {
        self.tables().target(self.slot)
    }
}
