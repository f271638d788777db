//! The series of one process's heap and types.

use std::collections::HashMap;

use prometheus::Result;

use super::{
    podium::{Entry, Podium},
    process::{REST, Series},
    sheet::{self, label},
};
use crate::model::{
    Process, Verdict,
    heap::{Heap, Type},
};

/// The types that have series of their own.
#[derive(Default)]
pub struct Types {
    podium: Podium<String>,
    /// By id. A title gives the range of sizes that was last seen, but a series must keep its label.
    labels: HashMap<String, String>,
}

impl Types {
    /// Gives `places` types series of their own. Unless censuses are `running`, only the leaks are
    /// shown, and not their sizes, which are out of date.
    pub fn add(
        &mut self,
        series: &mut Series,
        report: &Process,
        running: bool,
        places: usize,
    ) -> Result<()> {
        let Some(heap) = &report.heap else { return Ok(()) };
        if running {
            totals(series, heap)?;
            report
                .cause
                .iter()
                .try_for_each(|it| series.add(&sheet::CAUSE, &[it.as_str()], 1.0))?;
        }
        let types = || heap.types.iter().filter(|kind| running || kind.verdict == Verdict::Leaking);
        self.podium.choose(types().map(entry), places);
        self.labels.retain(|id, _| self.podium.holds(id));
        for kind in types().filter(|kind| self.podium.holds(&kind.id)) {
            self.labels.entry(kind.id.clone()).or_insert_with(|| label(&kind.title()));
        }
        // One class may be in two heaps, and two long names may begin alike.
        let mut rows = HashMap::<_, Vec<_>>::from_iter(running.then(|| (REST, Vec::new())));
        for kind in types() {
            rows.entry(self.labels.get(&kind.id).map_or(REST, |label| label))
                .or_default()
                .push(kind);
        }
        rows.iter().try_for_each(|(label, types)| row(series, label, types, running))
    }
}

fn totals(series: &mut Series, heap: &Heap) -> Result<()> {
    series.add(&sheet::HEAP, &["used"], heap.used_bytes as f64)?;
    series.add(&sheet::HEAP, &["free_resident"], heap.free_resident_bytes as f64)?;
    series.add(&sheet::HEAP_UNREAD, &[], heap.unread_bytes as f64)?;
    series.add(&sheet::HEAP_LEAKING, &[], f64::from(heap.verdict == Verdict::Leaking))?;
    heap.growth_bytes_per_second.map_or(Ok(()), |rate| series.add(&sheet::HEAP_GROWTH, &[], rate))
}

fn row(series: &mut Series, name: &str, types: &[&Type], with_size: bool) -> Result<()> {
    if with_size {
        let bytes = types.iter().map(|kind| kind.live_bytes as f64).sum();
        series.add(&sheet::TYPE_BYTES, &[name], bytes)?;
    }
    let growth = types.iter().map(|kind| kind.growth_bytes_per_second).sum();
    let leaking = types.iter().any(|kind| kind.verdict == Verdict::Leaking);
    series.add(&sheet::TYPE_GROWTH, &[name], growth)?;
    series.add(&sheet::TYPE_LEAKING, &[name], f64::from(leaking))
}

fn entry(kind: &Type) -> Entry<&String> {
    Entry::by_verdict(&kind.id, kind.verdict, kind.growth_bytes_per_second, kind.live_bytes)
}

#[cfg(test)]
mod tests {
    use super::{super::sheet::Sheet, *};
    use crate::{model::Ended, model::listing::Listed};

    fn scrape(ended: Option<Ended>, places: usize) -> Vec<String> {
        let long = "x".repeat(300);
        let names = [&*format!("{long}1"), &format!("{long}2"), REST, "Large", "Small"];
        let sizes = [1, 2, 4000, 800, 16];
        let kind = |(name, live_bytes): (&str, u64)| {
            let verdict = if live_bytes < 10 { Verdict::Leaking } else { Verdict::Stable };
            Type {
                id: name.into(),
                name: Some(name.into()),
                live_bytes,
                verdict,
                ..Type::default()
            }
        };
        let types = names.into_iter().zip(sizes).map(kind).collect();
        let heap = Some(Heap { types, ..Heap::default() });
        let (report, mut sheet) = (Process { heap, ended, ..Process::default() }, Sheet::default());
        let mut series = Series::new(&mut sheet, &Listed::default());
        Types::default().add(&mut series, &report, ended.is_none(), places).unwrap();
        let text = sheet.text().unwrap().replace(&long[..256], "long");
        let lines = text.lines().filter_map(|line| line.strip_prefix("memleak_type_"));
        let lines = lines.filter(|line| !line.starts_with("growth"));
        let short = |line: &str| line.replace("comm=\"\",pid=\"0\",type=", "").replace('"', "");
        let mut lines: Vec<_> = lines.map(short).collect();
        lines.sort();
        lines
    }

    #[test]
    fn a_label_outlasts_a_change_in_the_sizes_of_its_blocks() {
        let mut types = Types::default();
        let mut scrape = |largest_block_bytes| {
            let kind = Type { block_bytes: 3900, largest_block_bytes, ..Type::default() };
            let heap = Some(Heap { types: vec![kind], ..Heap::default() });
            let (report, mut sheet) = (Process { heap, ..Process::default() }, Sheet::default());
            types.add(&mut Series::new(&mut sheet, &Listed::default()), &report, true, 1).unwrap();
            sheet.text().unwrap()
        };
        assert_eq!(scrape(3900), scrape(4096));
    }

    #[test]
    fn leaks_go_first_and_types_with_one_label_share_a_series() {
        let expected = [
            "leaking{Large} 0",
            "leaking{long} 1",
            "leaking{other} 0",
            "outstanding_bytes{Large} 800",
            "outstanding_bytes{long} 3",
            "outstanding_bytes{other} 4016",
        ];
        assert_eq!(scrape(None, 4), expected);
        assert_eq!(scrape(None, 0), ["leaking{other} 1", "outstanding_bytes{other} 4819"]);
        assert_eq!(scrape(Some(Ended::Duration), 4), ["leaking{long} 1"]);
    }
}
