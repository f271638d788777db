//! The series of one process.

use prometheus::Result;

use super::{
    leak,
    podium::{Entry, Podium},
    sheet::{self, Sheet, label},
};
use crate::model::{Kind, Process, Site, Verdict, listing::Listed, service::Service};

/// The label of the series that sums the sites, or the types, with none of their own.
pub const REST: &str = "other";

pub struct Series<'a> {
    sheet: &'a mut Sheet,
    pid: String,
    comm: String,
}

impl<'a> Series<'a> {
    pub fn new(sheet: &'a mut Sheet, process: &Listed) -> Self {
        Self { sheet, pid: process.pid.to_string(), comm: label(&process.comm) }
    }

    pub fn add(&mut self, metric: &sheet::Metric, labels: &[&str], value: f64) -> Result<()> {
        self.sheet.add(metric, &[&[&*self.pid, &self.comm], labels].concat(), value)
    }

    /// What needs no probes. `report` is that of the trace whose sites are shown.
    pub fn watched(
        &mut self,
        process: &Listed,
        report: Option<&Process>,
        service: Option<&Service>,
    ) -> Result<()> {
        let [executable, cgroup, container, pod] =
            [&process.executable, &process.cgroup, &process.container, &process.pod]
                .map(|text| label(text.as_deref().unwrap_or_default()));
        if let Some(service) = service.filter(|it| it.has_many_of(&process.executable)) {
            self.add(&sheet::POOLED, &[&label(&service.name)], 1.0)?;
        }
        let names = [&process.pod_name, &process.pod_namespace, &process.container_name];
        if names.iter().any(|name| name.is_some()) {
            let [pod, namespace, container] =
                names.map(|it| label(it.as_deref().unwrap_or_default()));
            self.add(&sheet::CONTAINER, &[&pod, &namespace, &container], 1.0)?;
        }
        let mode = report.map_or("watched", Process::method);
        let report = report.filter(|report| report.ended.is_none());
        let now = match report {
            Some(report) if report.census_only => mode,
            Some(report) => report.overhead.current_mode.as_str(),
            None => "watched",
        };
        self.add(&sheet::INFO, &[&executable, &cgroup, &container, &pod, mode, now], 1.0)?;

        let anonymous = process.anonymous_bytes as f64;
        if let Some(point) = report.and_then(|report| report.memory.category_series.last()) {
            for usage in &point.categories {
                self.add(
                    &sheet::RESIDENT,
                    &[usage.category.as_str()],
                    usage.resident_bytes as f64,
                )?;
            }
        } else {
            let rest = process.resident_bytes as f64 - anonymous;
            self.add(&sheet::RESIDENT, &["anonymous"], anonymous)?;
            self.add(&sheet::RESIDENT, &["file_backed"], rest)?;
        }
        [
            (sheet::ANONYMOUS, Some(anonymous)),
            (sheet::THREADS, Some(process.threads.into())),
            (sheet::RESIDENT_GROWTH, process.resident_growth_bytes_per_second),
            (sheet::LIMIT, process.limit_bytes.map(|limit| limit as f64)),
            (sheet::TIME_TO_LIMIT, process.time_to_limit_seconds),
        ]
        .into_iter()
        .try_for_each(|(metric, value)| value.map_or(Ok(()), |value| self.add(&metric, &[], value)))
    }

    /// A process with others like it leaves these to its service.
    pub fn leaks(
        &mut self,
        process: &Listed,
        report: &Process,
        service: Option<&Service>,
    ) -> Result<()> {
        if service.is_some_and(|it| it.has_many_of(&process.executable)) {
            return Ok(());
        }
        leak::add(self.sheet, [&self.pid, &self.comm, ""], &report.findings)
    }

    /// `allocated` holds the counters' last values. An estimate can be revised down, and
    /// Prometheus would take a fall for a restart.
    pub fn totals(&mut self, report: &Process, allocated: &mut [f64; 2]) -> Result<()> {
        for (kind, allocated) in [Kind::Heap, Kind::Mmap].into_iter().zip(allocated) {
            let sum = |figure: fn(&Site) -> u64| {
                let sites = report.sites.iter().filter(|site| site.kind == kind);
                sites.fold(0.0, |sum, site| sum + figure(site) as f64)
            };
            *allocated = allocated.max(sum(|site| site.allocated_bytes));
            self.add(&sheet::BYTES, &[kind.as_str()], sum(|site| site.live_bytes))?;
            self.add(&sheet::OBJECTS, &[kind.as_str()], sum(|site| site.live_objects))?;
            self.add(&sheet::ALLOCATED, &[kind.as_str()], *allocated)?;
        }
        self.add(&sheet::GROWTH, &[], report.trend.growth_bytes_per_second)?;
        self.add(&sheet::OVERHEAD, &[], report.overhead.recent_ratio)?;
        let mut lost = report.lost_by_reason.iter();
        lost.try_for_each(|(reason, count)| self.add(&sheet::LOST, &[reason], *count as f64))
    }

    /// Gives `places` sites series of their own. Of a trace that has ended, only the leaks are
    /// shown, and not their sizes, which are out of date.
    pub fn sites(
        &mut self,
        report: &Process,
        podium: &mut Podium<String>,
        places: usize,
    ) -> Result<()> {
        let running = report.ended.is_none();
        let sites =
            || report.sites.iter().filter(|site| running || site.verdict == Verdict::Leaking);
        podium.choose(sites().map(entry), places);
        let (own, rest): (Vec<_>, Vec<_>) = sites().partition(|site| podium.holds(&site.id));
        for site in own {
            self.row([&site.id, &label(&site.function())], &[site], running)?;
        }
        if running || !rest.is_empty() {
            self.row([REST, REST], &rest, running)?;
        }
        Ok(())
    }

    fn row(&mut self, labels: [&str; 2], sites: &[&Site], with_size: bool) -> Result<()> {
        if with_size {
            let bytes = sites.iter().map(|site| site.live_bytes as f64).sum();
            self.add(&sheet::SITE_BYTES, &labels, bytes)?;
        }
        let growth = sites.iter().map(|site| site.growth_bytes_per_second).sum();
        let leaking = sites.iter().any(|site| site.verdict == Verdict::Leaking);
        self.add(&sheet::SITE_GROWTH, &labels, growth)?;
        self.add(&sheet::SITE_LEAKING, &labels, f64::from(leaking))
    }
}

fn entry(site: &Site) -> Entry<&String> {
    Entry::by_verdict(&site.id, site.verdict, site.growth_bytes_per_second, site.live_bytes)
}
