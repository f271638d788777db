//! What each request does.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};

use super::{replies::Replies, scanning};
use crate::{
    memory::read_categories,
    model::{
        Ended, Process, Report,
        fate::{Fate, now},
        memory::CategoryPoint,
    },
    report::filter::drop_younger,
    serve::{
        attach::attach_now,
        daemon::{Daemon, Wish},
        ending::{Why, end},
        overview::listed,
        protocol::Request,
        traced::Traced,
    },
    session::Session,
    watch::Identity,
};

pub fn run(daemon: &Daemon, request: Request, replies: &Replies) -> Result<()> {
    let line = |target: &Traced| replies.done(listed(target, &daemon.watched()));
    match request {
        Request::List => replies.done(daemon.listing()),
        Request::Defaults => replies.done(&daemon.options),
        Request::Attach { pid, options } => line(&*attach_now(daemon, pid, options)?),
        Request::Detach { pid } => {
            // Also when the trace has just ended in an exec, and would begin again.
            let target = known(daemon, pid)?;
            let wish = if target.counter().is_some() { Wish::LeaveAlone } else { Wish::NoProbes };
            if !daemon.is_left_alone(target.identity) {
                daemon.wishes.lock().insert(target.identity, wish);
            }
            if !target.has_sequel() {
                active(&target)?;
            }
            end(daemon, &target, Why::Asked);
            line(&target)
        }
        Request::Report { pid: Some(pid), min_age } if let Some(name) = saved_for(daemon, pid) => {
            let mut report = daemon.archive.open(&name)?;
            for process in &mut report.processes {
                drop_younger(process, min_age)?;
                // It may have outlived the daemon that saved this.
                if !process.has_exited() && Identity::of(pid).is_none() {
                    process.fate = Fate::of(Ended::Exit, 0.0);
                    crate::verdict::conclude(process);
                }
                process.warnings.push(format!("this is the saved report {name}"));
            }
            replies.done(report)
        }
        Request::Report { pid, min_age } => {
            let each = chosen(daemon, pid)?.into_iter().map(|target| target.report(min_age));
            let mut report = Report::new(each.collect::<Result<_>>()?);
            if pid.is_none() && daemon.pool() {
                report.services = daemon.pooled().to_vec();
            }
            replies.done(report)
        }
        Request::Stack { site, pid } => replies.done(stack(&chosen(daemon, pid)?, &site)?),
        Request::Baseline { pid } => {
            let target = known(daemon, pid)?;
            active(&target)?;
            let now = Arc::new(with_categories(&target));
            target.state.lock().baseline = Some(now);
            line(&target)
        }
        Request::SinceBaseline { pid, sites_only } => {
            let target = known(daemon, pid)?;
            let baseline = target.state.lock().baseline.clone().with_context(|| {
                format!("process {pid} has no baseline; set one with `memleak baseline {pid}`")
            })?;
            let now =
                if sites_only { target.report(Duration::ZERO)? } else { with_categories(&target) };
            let both = [Process::clone(&baseline), now];
            replies.done(both.map(|process| Report::new(vec![process])))
        }
        Request::Scan { pid, options, exports, min_age } => {
            let target = known(daemon, pid)?;
            active(&target)?;
            let source =
                target.source().with_context(|| format!("the trace of {pid} has ended"))?;
            scanning::scan(&source, &options, &exports, replies)?;
            target.refresh();
            daemon.publish();
            replies.done(Report::new(vec![target.report(min_age)?]))
        }
        Request::Inspect { pid, query } => {
            let session = live(daemon, &*known(daemon, pid)?)?;
            replies.done(scanning::inspect(&session, &query, replies)?)
        }
        Request::Interval { pid, op } => {
            let target = known(daemon, pid)?;
            live(daemon, &target)?.edit_intervals(op);
            target.refresh();
            daemon.publish();
            line(&target)
        }
    }
}

fn known(daemon: &Daemon, pid: u32) -> Result<Arc<Traced>> {
    let remedy = || format!("process {pid} is not traced; start with `memleak attach {pid}`");
    daemon.target(pid).with_context(remedy)
}

/// The latest saved report of a PID that has no other, unless another process has that PID by now.
fn saved_for(daemon: &Daemon, pid: u32) -> Option<String> {
    let head = daemon.archive.saved().into_iter().find(|head| head.pid == pid)?;
    let is_another = Identity::of(pid).is_some_and(|it| now() - it.age() > head.started_at + 1.0);
    (daemon.target(pid).is_none() && !is_another).then_some(head.name)
}

fn active(target: &Traced) -> Result<()> {
    let pid = target.identity.pid;
    if let Some(fate) = target.latest().fate() {
        bail!("process {pid} {}; `memleak report {pid}` has its last report", fate.dated());
    }
    ensure!(
        target.is_active(),
        "process {pid} is no longer traced; `memleak report {pid}` has its last report, \
         and `memleak attach {pid}` starts anew"
    );
    Ok(())
}

fn live(daemon: &Daemon, target: &Traced) -> Result<Arc<Session>> {
    let pid = target.identity.pid;
    active(target)?;
    target.session().with_context(|| {
        let remedy = daemon
            .unprobed()
            .map_or(format!("run `memleak attach {pid}`"), |why| format!("there are {why}"));
        format!("process {pid} is only counted, and this needs probes; {remedy}")
    })
}

fn chosen(daemon: &Daemon, pid: Option<u32>) -> Result<Vec<Arc<Traced>>> {
    pid.map_or_else(|| Ok(daemon.targets()), |pid| Ok(vec![known(daemon, pid)?]))
}

/// A report whose memory by category is of this moment too, and not of the last interval.
fn with_categories(target: &Traced) -> Process {
    let mut process = Process::clone(&target.refresh());
    let task = target.identity.task().filter(|_| process.ended.is_none());
    if let Some(categories) = task.and_then(|task| read_categories(&task).ok()) {
        let point = CategoryPoint { seconds: process.duration_seconds, categories };
        process.memory.category_series.push(point);
    }
    process
}

/// The processes that have the one site whose id starts with `prefix`, each with only that site.
fn stack(targets: &[Arc<Traced>], prefix: &str) -> Result<Report> {
    let prefix = prefix.to_ascii_lowercase();
    let narrow = |target: &Arc<Traced>| {
        let mut process = Process::clone(&target.refresh());
        process.sites.retain(|site| site.id.starts_with(&prefix));
        process.trend.groups.clear();
        Some(process).filter(|process| !process.sites.is_empty())
    };
    let processes: Vec<_> = targets.iter().filter_map(narrow).collect();
    let mut ids = processes.iter().flat_map(|process| &process.sites).map(|site| &site.id);
    let Some(first) = ids.next() else {
        bail!("no site's id starts with {prefix}; `memleak report PID` lists the ids");
    };
    let other = ids.find(|id| *id != first);
    ensure!(other.is_none(), "more than one site's id starts with {prefix}; give more of it");
    Ok(Report::new(processes))
}
