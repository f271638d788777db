//! `memleak trace`: attach or launch, watch, detach, report.

mod answers;
mod command;
mod installed;
mod job;
mod kin;
mod message;
mod run;
mod runner;
mod status;

use std::{ffi::OsString, process::ExitCode, time::Duration};

use anyhow::{Result, bail, ensure};

use self::{
    job::{Job, Scope},
    run::Run,
};
use super::{
    args::{
        filter::FilterArgs,
        output::OutputArgs,
        pid::{PidArgs, SPELLINGS, several},
        scan::ScanArgs,
        selector::{SELECTORS, SelectorArgs},
        symbol::SymbolArgs,
        tracing::TracingArgs,
    },
    service::{Length, Plan},
};
use crate::{
    model::{Ended, Report},
    report::text::Presence,
    serve::settings::value,
    service,
    session::{self, Options},
    target::Process,
    units,
};

/// Find the leaks in a running process, a service or a command
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true).multiple(true).args(SPELLINGS).arg("command").args(SELECTORS))]
#[command(group = clap::ArgGroup::new("one").args(SPELLINGS).arg("command").conflicts_with_all(SELECTORS))]
#[command(mut_args(take_several_pids))]
#[command(after_help = "\
Examples:
  memleak trace 4242                             Until Ctrl-C, at no more than 2% overhead
  memleak trace 4242 --exact --duration 30s      Every allocation for 30 seconds
  memleak trace --name gunicorn --duration 1m    All of a service's workers, as one
  memleak trace --fail-on leaking -- ./soak-test Exit with status 3 if the command leaks")]
pub struct Args {
    #[command(flatten)]
    pid: PidArgs<false>,

    /// Stop after this long [default: at Ctrl-C, or when the target exits]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    duration: Option<Duration>,

    /// One step of the trend [default: 5s, and shorter at first]
    #[arg(long, value_name = "DURATION", value_parser = value::period)]
    interval: Option<Duration>,

    #[command(flatten)]
    tracing: TracingArgs,

    /// Also sample stacks by CPU time. The folded and pprof formats then hold those
    #[arg(long)]
    cpu: bool,

    /// Leave a command's children untraced, which --fail-on otherwise follows
    #[arg(long, requires = "command", conflicts_with = "follow-forks")]
    no_follow_forks: bool,

    /// Of a command and its children, trace only the programs whose names match
    #[arg(long, value_name = "REGEX", requires = "command", value_parser = regex::Regex::new)]
    only: Option<regex::Regex>,

    #[command(flatten)]
    scan: ScanArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    filters: FilterArgs,

    #[command(flatten)]
    symbols: SymbolArgs,
    #[command(flatten)]
    selectors: SelectorArgs,

    /// A command to run, traced exactly by default. It gets SIGTERM if the trace ends first
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn take_several_pids(arg: clap::Arg) -> clap::Arg {
    let pid_or_hint = |word: &str| {
        value::pid(word).map_err(|why| format!("{why}; to run a command, put -- before it"))
    };
    match SPELLINGS.iter().position(|id| arg.get_id() == id) {
        Some(0) => several(arg).help("The processes to attach to").value_parser(pid_or_hint),
        Some(_) => several(arg).help("The same, as an option"),
        None => arg,
    }
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        let mut options =
            Options { cpu: self.cpu, ..self.tracing.checked().over(self.base_options()) };
        let scope = match self.only.clone() {
            Some(names) => Scope::Only(names),
            None if self.filters.is_gate() && !self.command.is_empty() => Scope::Own,
            None => Scope::All,
        };
        // Unless the user asked for them, a daemon that the command leaves behind must not hold it up.
        let outwaits = options.follow_forks || matches!(scope, Scope::All);
        options.follow_forks |= !matches!(scope, Scope::All) && !self.no_follow_forks;
        if self.filters.needs_scan() && !self.scan.wanted() {
            crate::cli::exit::misuse("--fail-on unreachable needs a scan; add --scan");
        }
        self.filters.full |= self.scan.has_weak();
        let (filters, output) = (self.filters.load()?, self.output.open()?);
        let output = if self.command.is_empty() { output } else { output.with(Presence::Ending) };
        let symbolizer = self.symbols.open()?;
        self.pid.all.sort_unstable();
        self.pid.all.dedup();
        self.scan.use_folders(&self.symbols.debug_dir);
        self.scan.check()?;
        ensure!(
            self.pid.all.len() < 2 || !self.scan.exports(),
            "--graph and --heap-dump hold one process\nTrace each process on its own."
        );
        let (selectors, min_age) =
            (self.selectors.selectors()?, self.filters.min_age.unwrap_or_default());
        if !selectors.is_empty() {
            let (length, scan) = (Length::For(self.duration), &self.scan);
            let (mut report, unscanned) =
                Plan { selectors, options, has_probes: true, length, min_age, scan }.run()?;
            symbolizer.apply(&mut report);
            let tripped = filters.finish(report, output);
            return unscanned.map_or(tripped, Err).map(Option::unwrap_or_default);
        }
        // A wrong PID is the likelier mistake, so it is named before missing privileges.
        self.pid.all.iter().try_for_each(|&pid| Process::open(pid).map(drop))?;
        let command = (!self.command.is_empty())
            .then(|| session::Command::fork(&self.command))
            .transpose()?;

        let is_family = options.follow_forks && self.pid.all.len() < 2;
        let mut run = Run::start(options, self.scan.clone()).map_err(|error| match self.cpu {
            true => error,
            false => {
                super::instead::census(error, &self.pid.all, self.duration, self.scan.wanted())
            }
        })?;
        let job = command.as_ref().map(|command| Job::new(scope, command.pid()));
        match command.zip(job.clone()) {
            Some((command, job)) => run.launch(command, job, outwaits)?,
            None => self.pid.all.iter().try_for_each(|&pid| run.attach(pid))?,
        }
        let why = match run.watch(self.duration) {
            Ok(why) => why,
            Err(error) => {
                run.end_command();
                return Err(error);
            }
        };
        run.scan();
        let sessions = run.detach(why);

        let mut traced = Vec::from_iter(sessions.iter().map(|it| (it.report(min_age), it.trail())));
        // What a shell or `env` did before exec comes after the program that it ran.
        let is_other = |pid| job.as_ref().is_some_and(|job| job.command != pid);
        traced.sort_by_key(|(it, _)| (it.ended == Some(Ended::Exec), is_other(it.pid)));
        job.iter().for_each(|job| traced.iter_mut().for_each(|it| job.sort_out(&mut it.0)));
        let is_family = is_family && traced.first().is_some_and(|it| !it.0.tool);
        let services = is_family.then(|| service::of_forks(traced.iter().cloned()));
        let mut processes = Vec::from_iter(traced.into_iter().map(|it| it.0));
        run.kin.annotate(&mut processes);
        if let Some(names) = self.only.as_ref().filter(|_| processes.is_empty()) {
            run.end_command();
            bail!(
                "the command ran no program that matches --only {names}\nIt is sought in each process's name, and in its executable's."
            );
        }
        let services = services.flatten().into_iter().collect();
        let mut report = Report { services, ..Report::new(processes) };
        symbolizer.apply(&mut report);
        let failed =
            report.processes.iter().find(|it| it.ended == Some(Ended::Error)).map(|it| it.pid);
        let tripped = filters.finish(report, output);
        let (unscanned, status) = (run.unscanned.take(), run.end_command());
        unscanned.map_or(Ok(()), Err)?;
        match (tripped?, failed) {
            (None, Some(pid)) => {
                bail!("the trace of process {pid} stopped early; the report's warnings say why")
            }
            (tripped, _) => Ok(tripped.unwrap_or(status)),
        }
    }

    fn base_options(&self) -> Options {
        let mut base = Options::default();
        if !self.command.is_empty() {
            (base.sampling, base.budget) = (session::Sampling::Exact, None);
        }
        let quickest = Duration::from_millis(if self.command.is_empty() { 500 } else { 100 });
        match (self.interval, self.duration) {
            (Some(interval), _) => base.interval = interval,
            (None, Some(duration)) if self.command.is_empty() => {
                base.interval = (duration / 24).clamp(Duration::from_millis(50), base.interval);
            }
            (None, _) => base.first_interval = Some(quickest),
        }
        base
    }
}
