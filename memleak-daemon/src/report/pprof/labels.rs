//! The labels of a heap profile's samples.

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{proto::Label, tables::Tables};
use crate::model::{Process, Site};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Labels {
    /// For a person, who filters by them.
    All,
    /// For a store of profiles. Pyroscope makes a series of each set of text labels, and Alloy takes
    /// a sample whose labels have changed for a new one, and counts all that it allocated again.
    Stable,
}

impl Labels {
    pub(super) fn of(self, process: &Process, site: &Site, tables: &mut Tables) -> Vec<Label> {
        let pid = process.pid.to_string();
        let stable = [("pid", &*pid), ("comm", &process.comm), ("kind", site.kind.as_str())];
        let others =
            [("mode", process.method()), ("site", &site.id), ("verdict", site.verdict.as_str())];
        let texts = stable.into_iter().chain(others.into_iter().filter(|_| self == Self::All));
        let mut labels = Vec::from_iter(texts.map(|(key, text)| Label {
            key: tables.text(key),
            text: tables.text(text),
            number: 0,
        }));
        if self == Self::Stable {
            labels.push(Label { key: tables.text("sample"), text: 0, number: key(process, site) });
        }
        labels
    }
}

/// Alloy adds up samples whose addresses and labels are equal, and types and interpreted frames have
/// no addresses. A number keeps them apart, and makes no series. A new trace counts from zero again,
/// so it has new numbers.
fn key(process: &Process, site: &Site) -> i64 {
    (xxh3_64_with_seed(site.id.as_bytes(), process.started_at.to_bits()) >> 1) as i64 | 1
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::model::{Mode, Verdict};

    /// Each site's labels, as keys, texts and numbers.
    fn stable(process: &Process) -> Vec<Vec<(String, String, i64)>> {
        let mut tables = Tables::new();
        let all = process.sites.iter().map(|site| Labels::Stable.of(process, site, &mut tables));
        let (all, texts) = (Vec::from_iter(all), tables.finish().string_table);
        let text = |index: i64| texts[index as usize].clone();
        let spell = |it: &Label| (text(it.key), text(it.text), it.number);
        all.iter().map(|labels| labels.iter().map(spell).collect()).collect()
    }

    fn process(verdict: Verdict, mode: Mode) -> Process {
        let site = |id| Site { id: format!("{id:016x}"), verdict, ..Site::default() };
        Process { sites: (0..6000).map(site).collect(), mode, ..Process::default() }
    }

    #[test]
    fn thousands_of_sites_are_one_series_and_stay_apart() {
        let samples = stable(&process(Verdict::Stable, Mode::Exact));
        let texts =
            samples.iter().map(|it| Vec::from_iter(it.iter().filter(|it| !it.1.is_empty())));
        assert_eq!(texts.collect::<HashSet<_>>().len(), 1);
        assert_eq!(samples.iter().collect::<HashSet<_>>().len(), 6000);
    }

    #[test]
    fn a_sample_keeps_its_labels_for_as_long_as_its_totals_run() {
        let before = stable(&process(Verdict::Unknown, Mode::Exact));
        let later = process(Verdict::Leaking, Mode::Windowed);
        assert_eq!(before, stable(&later));
        assert_ne!(before[0], stable(&Process { started_at: 60.0, ..later })[0]);
    }
}
