//! One scrape's worth of series, and the definition of each metric.

use std::collections::HashMap;

use prometheus::{CounterVec, GaugeVec, Opts, Registry, Result, TextEncoder};

use crate::units::printable;

/// Longer label values are cut. A C++ function's name can run to kilobytes.
const MAX_LABEL: usize = 256;

pub struct Metric {
    /// Without the `memleak_`. A counter's ends in `_total`.
    name: &'static str,
    labels: &'static [&'static str],
    help: &'static str,
}

macro_rules! metrics {
    ($($constant:ident = $name:literal [$($label:ident),*] $help:literal;)+) => {
        $(pub const $constant: Metric =
            Metric { name: $name, labels: &[$(stringify!($label)),*], help: $help };)+
    };
}

metrics! {
    BUILD = "build_info" [version, revision] "Always 1.";
    WATCHED = "watched_processes" [] "Processes that the daemon sees.";
    TRACED = "traced_processes" [] "Processes that have probes in them.";
    COUNTED = "counted_processes" [] "Processes whose heaps are being counted, with probes or without.";
    OMITTED = "omitted_processes" [] "Watched processes left out by metrics.max_processes.";
    ATTACH_ERRORS = "attach_errors_total" [] "Attempts to attach that failed.";
    ENDED = "traces_ended_total" [reason] "Traces that have ended.";
    UNPROBED = "probes_unavailable" [] "1 if the kernel programs could not be loaded, so that heaps are only counted.";
    WRITABLE = "state_writable" [] "0 if reports cannot be saved.";

    INFO = "process_info" [pid, comm, executable, cgroup, container, pod, mode, current_mode]
        "Always 1. Figures are estimates if mode is sampled or windowed.";
    CONTAINER = "container_info" [pid, comm, pod_name, pod_namespace, container_name] "Always 1. The names of its pod and its container.";
    POOLED = "pooled_info" [pid, comm, service] "Always 1. The service's series speak for this process and its like.";
    RESIDENT = "resident_bytes" [pid, comm, category] "Memory in RAM.";
    ANONYMOUS = "anonymous_bytes" [pid, comm] "Memory in RAM that no file backs.";
    RESIDENT_GROWTH = "resident_growth_bytes_per_second" [pid, comm] "Trend of anonymous memory.";
    THREADS = "threads" [pid, comm] "Threads in the process.";
    LIMIT = "limit_bytes" [pid, comm] "The nearest memory limit: a cgroup's, or the machine's.";
    TIME_TO_LIMIT = "time_to_limit_seconds" [pid, comm] "Absent unless the process keeps growing.";

    BYTES = "outstanding_bytes" [pid, comm, kind] "Bytes allocated since attaching, and still live.";
    OBJECTS = "outstanding_objects" [pid, comm, kind] "Blocks allocated since attaching, and still live.";
    ALLOCATED = "allocated_bytes_total" [pid, comm, kind] "Bytes allocated since attaching.";
    GROWTH = "growth_bytes_per_second" [pid, comm] "Trend of the outstanding bytes.";
    OVERHEAD = "overhead_ratio" [pid, comm] "Share of its time that the process, or its worst-off thread, lately lost.";
    LOST = "lost_events_total" [pid, comm, reason] "Events that were not recorded.";

    HEAP = "heap_bytes" [pid, comm, state] "The heap by its allocator's own records, with blocks of any age.";
    HEAP_UNREAD = "heap_unread_bytes" [pid, comm] "The part of the heap that the last census could not read.";
    HEAP_GROWTH = "heap_growth_bytes_per_second" [pid, comm] "Trend of the heap's used bytes.";
    HEAP_LEAKING = "heap_leaking" [pid, comm] "1 if any type, or the heap as a whole, is leaking, else 0.";
    CAUSE = "cause_info" [pid, comm, cause] "Always 1. Where the growth is or, with none, most of the memory.";
    TYPE_BYTES = "type_outstanding_bytes" [pid, comm, type] "Live bytes of one class, or of one size.";
    TYPE_GROWTH = "type_growth_bytes_per_second" [pid, comm, type] "Trend of a type's live bytes.";
    TYPE_LEAKING = "type_leaking" [pid, comm, type] "1 if the type's verdict is leaking, else 0.";

    SITE_BYTES = "site_outstanding_bytes" [pid, comm, site, function] "Live bytes from one call stack.";
    SITE_GROWTH = "site_growth_bytes_per_second" [pid, comm, site, function] "Trend of a site's live bytes.";
    SITE_LEAKING = "site_leaking" [pid, comm, site, function] "1 if the site's verdict is leaking, else 0.";

    SERVICE_PROCESSES = "service_processes" [service] "Processes that the service has now.";
    SERVICE_EXITS = "service_exits_total" [service] "Its processes that have exited.";
    SERVICE_LEAKING = "service_leaking" [service] "1 if the service's verdict is leaking, else 0.";
    SERVICE_GROWTH = "service_growth_bytes_per_second" [service] "What its processes gain together while they live.";
    SERVICE_RESIDENT = "service_resident_bytes" [service] "Its memory in RAM and swap, with shared pages counted once.";
    SERVICE_LIMIT = "service_limit_bytes" [service] "The nearest memory limit: a cgroup's, or the machine's.";
    SERVICE_TIME_TO_LIMIT = "service_time_to_limit_seconds" [service] "Absent unless the service keeps growing.";

    LEAK_GROWTH = "leak_growth_bytes_per_second" [pid, comm, service] "Absent unless the process, or the service, leaks now.";
    LEAK_LOST = "leak_lost_bytes" [pid, comm, service] "What the last scan found no path to, of those leaks.";
    FINDING = "finding_growth_bytes_per_second" [pid, comm, service, function, location, type, holder] "The rate of one of those leaks.";
}

enum Family {
    Gauge(GaugeVec),
    Counter(CounterVec),
}

#[derive(Default)]
pub struct Sheet {
    registry: Registry,
    families: HashMap<&'static str, Family>,
}

impl Sheet {
    /// Series with the same labels are summed, since a duplicate would fail the whole scrape.
    pub fn add(&mut self, metric: &Metric, labels: &[&str], value: f64) -> Result<()> {
        if !self.families.contains_key(metric.name) {
            let family = self.register(metric)?;
            self.families.insert(metric.name, family);
        }
        match &self.families[metric.name] {
            Family::Gauge(gauges) => gauges.get_metric_with_label_values(labels)?.add(value),
            Family::Counter(counters) => {
                counters.get_metric_with_label_values(labels)?.inc_by(value)
            }
        }
        Ok(())
    }

    pub fn text(&self) -> Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }

    fn register(&self, metric: &Metric) -> Result<Family> {
        let options = Opts::new(metric.name, metric.help).namespace("memleak");
        Ok(if metric.name.ends_with("_total") {
            let counters = CounterVec::new(options, metric.labels)?;
            self.registry.register(Box::new(counters.clone()))?;
            Family::Counter(counters)
        } else {
            let gauges = GaugeVec::new(options, metric.labels)?;
            self.registry.register(Box::new(gauges.clone()))?;
            Family::Gauge(gauges)
        })
    }
}

/// The target's text as a label value that is safe in a terminal too.
pub fn label(text: &str) -> String {
    let text = printable(&text[..text.floor_char_boundary(MAX_LABEL)]);
    text[..text.floor_char_boundary(MAX_LABEL)].to_owned()
}
