//! One look at a runtime's memory by category, for `memleak map`.

use crate::{
    heap::{Counter, FINDERS, Wanted},
    model::runtime::Runtime,
    patience::errand,
    runtime::COLLECTORS,
    target::{Image, space::Live},
};

/// `None` if the process has no such runtime, or its memory may not be read.
pub fn runtime_of(pid: u32) -> Option<Runtime> {
    let look = move || {
        let memory = Live::open(pid, None).ok()?;
        // With no room, its objects are not counted.
        let mut counter =
            Counter::new(FINDERS, Image::all(&memory.folder())).collecting(COLLECTORS, || 0);
        counter.has_collector().then(|| counter.take(&memory, Wanted::default()).ok())??.runtime
    };
    let runtime = errand(look).ok()??;
    Some(Runtime { not_counted: None, ..runtime })
}
