//! Profiles in pprof's format, with the sample types of Go's own.

mod cpu;
mod labels;
mod proto;
mod tables;

use std::io::Write;

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use prost::Message;

pub use self::labels::Labels;
use self::{
    proto::{Profile, Sample, ValueType, signed},
    tables::Tables,
};
use crate::model::{Process, Report};

/// What a viewer shows first. Every profile holds both.
#[derive(Clone, Copy)]
pub enum View {
    InUse,
    Allocated,
}

const SAMPLE_TYPES: [(&str, &str); 4] = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
];

/// The gzipped profile of every process in the report.
pub fn encode(report: &Report, view: View) -> Result<Vec<u8>> {
    encode_with(report, view, Labels::All)
}

pub fn encode_with(report: &Report, view: View, labels: Labels) -> Result<Vec<u8>> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    let profile = match report.has_cpu() {
        true => cpu::profile(report),
        false => profile(&super::stacks::of_types(report), view, labels),
    };
    gzip.write_all(&profile.encode_to_vec())?;
    Ok(gzip.finish()?)
}

fn profile(report: &Report, view: View, labels: Labels) -> Profile {
    let mut tables = Tables::new();
    let mut value_type =
        |(name, unit)| ValueType { name: tables.text(name), unit: tables.text(unit) };
    let sample_type = SAMPLE_TYPES.map(&mut value_type).into();
    let period_type = Some(value_type(("space", "bytes")));
    let default_sample_type = tables.text(match view {
        View::InUse => "inuse_space",
        View::Allocated => "alloc_space",
    });
    let processes = || report.processes.iter();
    let sample = processes().flat_map(|process| samples(process, labels, &mut tables)).collect();
    let comment = processes().flat_map(comments).map(|comment| tables.text(&comment)).collect();
    let end = processes().map(|p| p.started_at + p.duration_seconds).fold(0.0, f64::max);
    let period = processes().filter_map(|p| p.overhead.sample_interval_bytes).max();
    Profile {
        sample_type,
        sample,
        time_nanos: (end * 1e9) as i64,
        period_type,
        period: period.map_or(1, signed),
        comment,
        default_sample_type,
        ..tables.finish()
    }
}

fn samples<'a>(process: &'a Process, labels: Labels, tables: &mut Tables<'a>) -> Vec<Sample> {
    let mappings = tables.mappings(process);
    let sample = |site: &'a crate::model::Site| {
        let label = labels.of(process, site, tables);
        let values =
            [site.allocated_objects, site.allocated_bytes, site.live_objects, site.live_bytes];
        Sample {
            location_id: tables.locations(&site.frames, &mappings),
            value: values.map(signed).into(),
            label,
        }
    };
    process.sites.iter().map(sample).collect()
}

fn comments(process: &Process) -> impl Iterator<Item = String> {
    let notes = super::caveat::caveat(process).into_iter().chain(process.warnings.iter().cloned());
    notes.map(|note| format!("{} ({}): {note}", process.pid, process.comm))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Frame, Mode, ModuleFile, Site};

    #[test]
    fn a_call_is_one_location_shared_by_every_process_of_the_build() {
        let frame = |name: &str, offset, inlined| Frame {
            function: Some(name.into()),
            inlined,
            module_index: Some(1),
            offset: Some(offset),
            ..Frame::default()
        };
        let frames = [frame("push", 16, true), frame("grow", 16, false), frame("main", 32, false)];
        let module = |path: &str| ModuleFile { path: path.into(), build_id: Some("ab".into()) };
        let exact = Process {
            pid: 1,
            comm: "app".into(),
            executable: Some("/app".into()),
            modules: vec![module("/libc.so"), module("/app")],
            sites: vec![Site { live_bytes: 64, frames: frames.into(), ..Site::default() }],
            ..Process::default()
        };
        let sampled = Process { pid: 2, mode: Mode::Sampled, ..exact.clone() };
        let profile = profile(&Report::new(vec![exact, sampled]), View::InUse, Labels::All);

        let text = |index: i64| profile.string_table[index as usize].as_str();
        assert_eq!(text(0), "");
        assert_eq!(text(profile.mapping[0].filename), "/app");
        let locations = profile.location.iter().map(|l| (l.mapping_id, l.address, l.line.len()));
        assert_eq!(locations.collect::<Vec<_>>(), [(1, 16, 2), (1, 32, 1)]);
        for sample in &profile.sample {
            assert_eq!(
                (&sample.location_id[..], &sample.value[..]),
                (&[1, 2][..], &[0, 0, 0, 64][..])
            );
        }
        let comments: Vec<_> = profile.comment.iter().map(|&index| text(index)).collect();
        assert_eq!(comments, ["2 (app): estimated: sampled"]);
    }
}
