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
pub struct Links {
    first: Vec<Box<dyn Send>>,
    /// Perf-event links close one at a time, so those on rarer calls wait.
    later: Vec<Box<dyn Send>>,
}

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
        let returning = points(Probe::needs_return_probe);
        // A multi link can name only the main thread.
        let wanted =
            match if scope.thread == scope.pid { &kernel.programs } else { &Programs::Perf } {
                // A session link asks for the return probe in every other process that traps on its
                // instruction, whatever its program says. It may hold only probes where that is safe.
                Programs::Session { both, entry } => [
                    (entry, points(|probe| !probe.needs_return_probe()), false),
                    (both, returning, false),
                ],
                Programs::Multi { entry, exit } => {
                    [(exit, returning, true), (entry, points(|_| true), false)]
                }
                Programs::Perf => {
                    return self.add_perf_events(kernel, scope, file, probes);
                }
            };
        for (program, points, at_return) in
            wanted.into_iter().filter(|(_, points, _)| !points.is_empty())
        {
            self.first.push(Box::new(program.link(file, scope.pid, &points, at_return)?));
        }
        Ok(())
    }

    fn add_perf_events(
        &mut self,
        kernel: &Kernel,
        scope: Scope,
        file: &Path,
        probes: &[&Probe],
    ) -> Result<()> {
        let thread = NonZeroU32::new(scope.thread).context("no thread to probe")?;
        let returns = probes
            .iter()
            .filter(|probe| probe.needs_return_probe())
            .map(|probe| ("call_return", probe));
        for (name, probe) in returns.chain(probes.iter().map(|probe| ("call_entry", probe))) {
            let cookie = Some(probe.cookie.at(scope.slot, probe.file_offset).0);
            let point = UProbeAttachPoint { location: probe.file_offset.into(), cookie };
            let link = kernel.with_uprobe(name, |program| {
                let id = program.attach(point, file, UProbeScope::OneProcess(thread))?;
                Ok(program.take_link(id)?)
            })?;
            let is_common = ["malloc", "free"].iter().any(|name| probe.function.ends_with(name));
            if is_common { &mut self.first } else { &mut self.later }.push(Box::new(link));
        }
        Ok(())
    }

    /// Takes the probes out without waiting for the kernel to finish.
    pub fn close_later(self) {
        let _ = thread::Builder::new().spawn(move || drop(self));
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        close_together(&mut self.first);
        close_together(&mut self.later);
    }
}

/// Closing a link waits out a grace period, during which the others would still cost the target.
fn close_together(links: &mut Vec<Box<dyn Send>>) {
    let last = links.pop();
    thread::scope(|scope| {
        for link in links.drain(..) {
            let _ =
                thread::Builder::new().stack_size(1 << 16).spawn_scoped(scope, move || drop(link));
        }
        drop(last);
    });
}
