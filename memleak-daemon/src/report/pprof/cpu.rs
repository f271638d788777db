//! The profile of processor time.

use super::{
    proto::{Label, Profile, Sample, ValueType, signed},
    tables::Tables,
};
use crate::{model::Report, report::caveat};

pub fn profile(report: &Report) -> Profile {
    let (mut tables, mut sample, mut comment) = (Tables::new(), Vec::new(), Vec::new());
    let [count, time] = [("samples", "count"), ("cpu", "nanoseconds")]
        .map(|(name, unit)| ValueType { name: tables.text(name), unit: tables.text(unit) });
    let (mut start, mut end, mut period) = (f64::MAX, 0.0, 0);
    for process in report.processes.iter().filter(|it| it.cpu.is_some()) {
        let (mappings, sampling) =
            (tables.mappings(process), process.cpu_sampling.unwrap_or_default());
        let nanoseconds = |samples| (1e9 * sampling.seconds(samples)) as i64;
        let labels = [("pid", &process.pid.to_string()), ("comm", &process.comm)]
            .map(|(key, text)| Label { key: tables.text(key), text: tables.text(text), number: 0 });
        sample.extend(process.cpu.iter().flatten().map(|stack| Sample {
            location_id: tables.locations(&stack.frames, &mappings),
            value: vec![signed(stack.samples), nanoseconds(stack.samples)],
            label: labels.to_vec(),
        }));
        let note =
            caveat::of_cpu(process).map(|it| format!("{} ({}): {it}", process.pid, process.comm));
        comment.extend(note.map(|note| tables.text(&note)));
        (start, end) = (start.min(process.started_at), process.seen_until().max(end));
        period = nanoseconds(1);
    }
    Profile {
        default_sample_type: time.name,
        period_type: Some(time.clone()),
        sample_type: vec![count, time],
        sample,
        time_nanos: (start * 1e9) as i64,
        duration_nanos: ((end - start).max(0.0) * 1e9) as i64,
        period,
        comment,
        ..tables.finish()
    }
}
