//! `memleak trace` and `memleak heap`, for whole services.

use std::{
    collections::HashSet,
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::{Error, Result, bail, ensure};

use super::{
    args::scan::{ScanArgs, Scanned},
    instead, interrupts,
    progress::Progress,
};
use crate::{
    census::Allowance,
    model::{Ended, Process, Report, Verdict, service::Service},
    report::{
        filter::drop_younger,
        text::{for_shell, service::title},
    },
    scan::{self, Untraced},
    service::{Crew, Record, Selector, Source},
    session::{Notice, Options, Size, Tracer},
    units::{self, counted, printable},
    verdict,
};

const ROUND: Duration = Duration::from_millis(150);
/// So many processes are scanned, those with findings first; and so many attaches are told of.
const MOST_SCANNED: usize = 4;
const MOST_TOLD: usize = 8;
/// A finding is told once it has held for this long.
const CONFIRMED: Duration = Duration::from_secs(2);
/// Until a whole life may have been seen, the workers may all be warming up.
const FIRST_WORD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// One census of each.
    Once,
    /// Until Ctrl-C, if no time is given.
    For(Option<Duration>),
}

pub struct Plan<'a> {
    pub selectors: Vec<Selector>,
    pub options: Options,
    pub has_probes: bool,
    pub length: Length,
    pub min_age: Duration,
    pub scan: &'a ScanArgs,
}

enum Message {
    Signal,
    Attached(String),
}

impl Plan<'_> {
    /// Returns the report, and why a scan failed if one did.
    pub fn run(self) -> Result<(Report, Option<Error>)> {
        ensure!(
            !self.scan.exports(),
            "--graph and --heap-dump hold one process\nName one of the service's by its PID."
        );
        let ((sender, messages), allowance) = (mpsc::channel(), Allowance::foreground());
        let signals = sender.clone();
        interrupts::forward(move || drop(signals.send(Message::Signal)))?;
        let notify = move |notice| {
            if let Notice::Attached(session) = notice {
                let line =
                    format!("attached to {} ({})", session.pid(), printable(&session.comm()));
                let _ = sender.send(Message::Attached(line));
            }
        };
        let tracer = self.has_probes.then(|| {
            crate::last_resort::arm()?;
            Tracer::start(Size::under(self.options.budget), allowance.clone(), notify)
                .map_err(|error| self.or_census(error))
        });
        let mut crew =
            Crew::new(self.selectors.clone(), &self.options, allowance, tracer.transpose()?);
        crew.counts_once = self.length == Length::Once;
        let watched = self.watch(&mut crew, &messages);
        let why = watched.as_ref().map_or(Some(Ended::Error), |why| *why);
        let finished = self.finish(crew, why);
        watched?;
        let (report, _) = &finished;
        if report.processes.is_empty() {
            let warnings =
                Vec::from_iter(report.services.iter().flat_map(|it| it.warnings.first().cloned()));
            ensure!(warnings.is_empty(), "{}", warnings.join("\n"));
        }
        Ok(finished)
    }

    fn or_census(&self, error: Error) -> Error {
        let words = |selector: &Selector| {
            let words = selector.to_string();
            let (option, value) = words.split_once(' ').unwrap_or_default();
            format!("{option} {}", for_shell(value))
        };
        let all = Vec::from_iter(self.selectors.iter().map(words)).join(" ");
        let duration = if let Length::For(duration) = self.length { duration } else { None };
        instead::census(error, &[all], duration, self.scan.wanted())
    }

    /// Returns why it stopped.
    fn watch(&self, crew: &mut Crew, messages: &mpsc::Receiver<Message>) -> Result<Option<Ended>> {
        let (start, mut progress, mut told) = (Instant::now(), Progress::new(), Told::default());
        crew.round()?;
        for record in crew.records() {
            match (record.running().count() as u64, self.length) {
                (0, Length::For(Some(_))) => {
                    progress.say(&format!("warning: no process matches {} yet", selector(record)))
                }
                (0, _) => return Err(unmatched(record)),
                (_, Length::Once) => {}
                (count, _) => progress.say(&format!(
                    "watching {} of {}",
                    counted(count, "process"),
                    selector(record)
                )),
            }
        }
        let Length::For(duration) = self.length else {
            // Some may have been too young for a post.
            std::thread::sleep(ROUND);
            return crew.round().map(|_| None);
        };
        let why = loop {
            let left = duration.map_or(ROUND, |it| it.saturating_sub(start.elapsed()));
            match messages.recv_timeout(left.min(ROUND)) {
                Ok(Message::Signal) => break Ended::Signal,
                Ok(Message::Attached(line)) => {
                    told.attaches += 1;
                    (told.attaches <= MOST_TOLD).then(|| progress.say(&line));
                }
                Err(_) if left.is_zero() => break Ended::Duration,
                Err(_) => {
                    crew.round()?.inspect(|it| told.tell(it, start.elapsed(), &mut progress));
                }
            }
            let is_over = |it: &Record| {
                matches!(it.selector, Selector::Tree(_)) && it.running().next().is_none()
            };
            if crew.records().iter().all(is_over) {
                break Ended::Exit;
            }
        };
        match crew.records() {
            [first, ..] if !crew.records().iter().any(Record::has_begun) => bail!(unmatched(first)),
            _ => Ok(Some(why)),
        }
    }

    fn finish(&self, crew: Crew, why: Option<Ended>) -> (Report, Option<Error>) {
        let (posted, mut failure) = (crew.posted(), None);
        let scans = if why == Some(Ended::Error) || !self.scan.wanted() { 0 } else { MOST_SCANNED };
        let sessions = Vec::from_iter(posted.iter().filter_map(|it| it.1.session()));
        for session in posted.iter().take(scans).filter_map(|it| it.1.session()) {
            failure = failure.or(self.scan.run(session, None).err());
        }
        // They come out side by side.
        sessions.iter().for_each(|session| session.stop(why.unwrap_or(Ended::Duration)));
        let mut place = 0;
        let report = crew.finish(|source| {
            place += 1;
            let counter = match source {
                Source::Probes(session) => {
                    session.detach(Ended::Duration);
                    return Some(session.report(self.min_age));
                }
                Source::Count(counter) => counter,
            };
            let mut scanned = Scanned::default();
            let mut process = counter.finish(|target| match place <= scans {
                // The PID may be another program's by now.
                true => scanned.take(self.scan, |options, progress| {
                    target
                        .memory()
                        .check()
                        .and_then(|()| scan::run(&Untraced(target.pid()), options, progress))
                }),
                false => verdict::Losses::default(),
            })?;
            scanned.annotate(&mut process);
            failure = failure.take().or(scanned.failure);
            // A process that has had only one census has no ages.
            let _ = drop_younger(&mut process, self.min_age);
            Some(Process { ended: process.ended.or(why), ..process })
        });
        (report, failure)
    }
}

fn selector(record: &Record) -> String {
    printable(&record.selector.to_string()).into_owned()
}

fn unmatched(record: &Record) -> Error {
    let remedy = match record.selector {
        Selector::Name(_) => {
            "It is sought in each process's name, and in its executable's; `ps -e` lists the names."
        }
        Selector::Unit(_) => "Check that it runs, with `systemctl status`.",
        _ => "/proc/PID/cgroup shows a process's cgroup.",
    };
    anyhow::anyhow!("no process matches {}\n{remedy}", selector(record))
}

/// What has been said while watching.
#[derive(Default)]
struct Told {
    attaches: usize,
    /// The findings that hold now, and since when.
    held: Vec<(String, Duration)>,
    findings: HashSet<String>,
}

impl Told {
    fn tell(&mut self, services: &[Service], elapsed: Duration, progress: &mut Progress) {
        let before = std::mem::take(&mut self.held);
        for service in services.iter().filter(|_| elapsed >= FIRST_WORD) {
            for group in service.groups.iter().filter(|group| group.verdict == Verdict::Leaking) {
                let what = format!("{} leaks: {}", printable(&service.name), title(service, group));
                let since = before.iter().find(|it| it.0 == what).map_or(elapsed, |it| it.1);
                if elapsed - since >= CONFIRMED
                    && self.findings.len() < MOST_TOLD
                    && self.findings.insert(what.clone())
                {
                    let rate = units::rate(group.growth_bytes_per_second, None);
                    progress
                        .say(&format!("after {} s, {what}, at about {rate}", elapsed.as_secs()));
                }
                self.held.push((what, since));
            }
        }
        let each = |it: &Service| {
            format!("{} in {}", it.verdict, counted(it.running_pids.len() as u64, "process"))
        };
        progress.draw(|| {
            format!(
                "{}s, {}. Ctrl-C to report.",
                elapsed.as_secs(),
                Vec::from_iter(services.iter().map(each)).join("; ")
            )
        });
    }
}
