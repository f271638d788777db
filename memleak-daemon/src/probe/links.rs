//! Puts probes into one process. Dropping the links takes them out.

use std::{num::NonZeroU32, path::Path, thread};

use anyhow::{Context, Result};
use aya::programs::uprobe::{UProbeAttachPoint, UProbeScope};

use super::{Kernel, kernel::Programs};
use crate::target::Probe;

/// Whose probes they are.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    pub slot: u16,
    pub pid: u32,
    /// The thread by which the kernel finds the process's memory.
    pub thread: u32,
}

#[derive(Default)]
pub struct Links(Vec<Box<dyn Send>>);

impl Links {
    /// Adds probes in `file`.
    pub fn add(
        &mut self,
        kernel: &Kernel,
        scope: Scope,
        file: &Path,
        probes: &[&Probe],
    ) -> Result<()> {
        let points = |wanted: fn(&Probe) -> bool| -> Vec<_> {
            let point = |probe: &&Probe| {
                (probe.file_offset, probe.cookie.at(scope.slot, probe.file_offset).0)
            };
            probes.iter().filter(|probe| wanted(probe)).map(point).collect()
        };
        let (all, returning) = (points(|_| true), points(Probe::needs_return_probe));
        // A multi link can name only the main thread.
        let wanted =
            match if scope.thread == scope.pid { &kernel.programs } else { &Programs::Perf } {
                // A session link asks for the return probe in every other process that traps on its
                // instruction, whatever its program says. It may hold only probes where that is safe.
                Programs::Session { both, entry } => [
                    (entry, points(|probe| !probe.needs_return_probe()), false),
                    (both, returning, false),
                ],
                Programs::Multi { entry, exit } => [(exit, returning, true), (entry, all, false)],
                Programs::Perf => {
                    self.add_perf_events(kernel, scope, file, &returning, true)?;
                    return self.add_perf_events(kernel, scope, file, &all, false);
                }
            };
        for (program, points, at_return) in
            wanted.into_iter().filter(|(_, points, _)| !points.is_empty())
        {
            self.0.push(Box::new(program.link(file, scope.pid, &points, at_return)?));
        }
        Ok(())
    }

    fn add_perf_events(
        &mut self,
        kernel: &Kernel,
        scope: Scope,
        file: &Path,
        points: &[(u64, u64)],
        at_return: bool,
    ) -> Result<()> {
        let thread = NonZeroU32::new(scope.thread).context("no thread to probe")?;
        kernel.with_uprobe(if at_return { "call_return" } else { "call_entry" }, |program| {
            for &(offset, cookie) in points {
                let point = UProbeAttachPoint { location: offset.into(), cookie: Some(cookie) };
                let id = program.attach(point, file, UProbeScope::OneProcess(thread))?;
                self.0.push(Box::new(program.take_link(id)?));
            }
            Ok(())
        })
    }

    /// Takes the probes out without waiting for the kernel to finish.
    pub fn close_later(self) {
        let _ = thread::Builder::new().spawn(move || drop(self));
    }
}

/// Closing a link waits out a grace period, during which the others would still cost the target.
impl Drop for Links {
    fn drop(&mut self) {
        let last = self.0.pop();
        thread::scope(|scope| {
            for link in self.0.drain(..) {
                let _ = thread::Builder::new()
                    .stack_size(1 << 16)
                    .spawn_scoped(scope, move || drop(link));
            }
            drop(last);
        });
    }
}
