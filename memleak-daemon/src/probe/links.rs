//! Puts probes into one process. Dropping the links takes them out.

use std::{
    num::NonZeroU32,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Error, Result};
use aya::programs::uprobe::{UProbeAttachPoint, UProbeScope};
use memleak_common::{Cookie, Target};

use super::{Kernel, kernel::Programs};
use crate::target::Probe;

/// Links on rare calls, which wait their turn to close, take at most this share of the hits.
const RARE_SHARE: f64 = 0.02;

pub const LEADERLESS: &str = "its main thread has exited, so it can only be probed by perf-event links, which need CAP_SYS_ADMIN; run memleak as root, or grant it that";

/// Whose probes they are.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    pub slot: u16,
    pub pid: u32,
    /// The thread by which the kernel finds the process's memory.
    pub thread: u32,
}

struct Link {
    _handle: Box<dyn Send>,
    /// For a perf-event link, where its probe's hits are counted.
    counter: Option<usize>,
}

#[derive(Default)]
pub struct Links {
    first: Vec<Link>,
    /// Perf-event links close one at a time, so those on rare calls wait.
    rare: Vec<Link>,
    /// The share of the hits that those took.
    rare_share: f64,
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
        let (all, returning) = (points(|_| true), points(Probe::needs_return_probe));
        // A multi link can name only the main thread.
        let wanted = match &kernel.programs {
            _ if scope.thread != scope.pid => None,
            // A session link asks for the return probe in every other process that traps on its
            // instruction, whatever its program says. It may hold only probes where that is safe.
            Programs::Session { both, entry } => Some([
                (entry, points(|probe| !probe.needs_return_probe()), false),
                (
                    both,
                    returning.iter().map(|&(at, cookie)| (at, cookie | Cookie::PAIRED)).collect(),
                    false,
                ),
            ]),
            Programs::Multi { entry, exit } => {
                Some([(exit, returning.clone(), true), (entry, all.clone(), false)])
            }
            Programs::Perf | Programs::Relayed(_) => None,
        };
        let Some(wanted) = wanted else {
            self.add_perf_events(kernel, scope, file, true, &returning)?;
            return self.add_perf_events(kernel, scope, file, false, &all);
        };
        for (program, points, at_return) in
            wanted.into_iter().filter(|(_, points, _)| !points.is_empty())
        {
            let link = program.link(file, scope.pid, &points, at_return)?;
            self.first.push(Link { _handle: Box::new(link), counter: None });
        }
        Ok(())
    }

    fn add_perf_events(
        &mut self,
        kernel: &Kernel,
        scope: Scope,
        file: &Path,
        at_return: bool,
        points: &[(u64, u64)],
    ) -> Result<()> {
        let thread = NonZeroU32::new(scope.thread).context("no thread to probe")?;
        for &(offset, cookie) in points {
            let cookie = Cookie(cookie | Cookie::COUNTED);
            let point = UProbeAttachPoint { location: offset.into(), cookie: Some(cookie.0) };
            let link: Result<Box<dyn Send>> = match &kernel.programs {
                Programs::Relayed(relays) => {
                    let link = relays.link(file, scope.thread, (offset, cookie.0), at_return);
                    link.map(|link| Box::new(link) as _)
                }
                _ => {
                    kernel.with_uprobe(if at_return { "call_return" } else { "call_entry" }, |it| {
                        let id = it.attach(point, file, UProbeScope::OneProcess(thread))?;
                        Ok(Box::new(it.take_link(id)?) as _)
                    })
                }
            };
            let _handle = link.map_err(|error| explain(error, scope))?;
            self.first.push(Link { _handle, counter: Some(cookie.counter()) });
        }
        Ok(())
    }

    /// Puts the links that have seldom been hit of late last in line to close.
    pub fn ordered_by_hits(mut self, target: &Target) -> Self {
        let mut counters: Vec<_> = self.first.iter().filter_map(|link| link.counter).collect();
        counters.sort_unstable();
        counters.dedup();
        let hits = counters.iter().map(|&at| (target.hits[at].get(), at));
        let (rare, share) = rarest(hits.collect());
        let is_rare = |link: &mut Link| link.counter.is_some_and(|at| rare.contains(&at));
        self.rare.extend(self.first.extract_if(.., is_rare));
        self.rare_share = share;
        self
    }

    /// Takes the probes out. Returns how long that took for the average hit.
    pub fn close(mut self) -> Duration {
        let start = Instant::now();
        close_together(&mut self.first);
        let first = start.elapsed();
        close_together(&mut self.rare);
        first + (start.elapsed() - first).mul_f64(self.rare_share)
    }

    /// Takes the probes out without waiting for the kernel to finish.
    pub fn close_later(self) {
        let _ = thread::Builder::new().spawn(move || drop(self));
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        close_together(&mut self.first);
        close_together(&mut self.rare);
    }
}

fn explain(error: Error, scope: Scope) -> Error {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    let refused = causes.any(|cause| cause.kind() == std::io::ErrorKind::PermissionDenied);
    if refused && scope.thread != scope.pid { error.context(LEADERLESS) } else { error }
}

/// Takes hits and their counters. Returns the counters of rare calls, and their share of the hits.
fn rarest(mut hits: Vec<(u64, usize)>) -> (Vec<usize>, f64) {
    hits.sort_unstable();
    let total = hits.iter().map(|&(count, _)| count as f64).sum::<f64>().max(1.0);
    let (mut rare, mut share) = (Vec::new(), 0.0);
    for (count, counter) in hits {
        if share + count as f64 / total <= RARE_SHARE {
            share += count as f64 / total;
            rare.push(counter);
        }
    }
    (rare, share)
}

/// Closing a link waits out a grace period, during which the others would still cost the target.
fn close_together(links: &mut Vec<Link>) {
    let last = links.pop();
    thread::scope(|scope| {
        for link in links.drain(..) {
            let _ =
                thread::Builder::new().stack_size(1 << 16).spawn_scoped(scope, move || drop(link));
        }
        drop(last);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_rare_only_while_their_hits_together_are_few() {
        let hits = vec![(500, 0), (15, 1), (0, 2), (475, 3), (10, 4)];
        assert_eq!(rarest(hits), (vec![2, 4], 0.01));
    }
}
