//! The census of a core file.

use std::{
    sync::Arc,
    time::{Duration, Instant, UNIX_EPOCH},
};

use anyhow::Result;

use super::room::{for_report, room_for_holders};
use crate::{
    heap::{
        Counter, FINDERS,
        series::{Ages, Series},
    },
    model::Process,
    runtime,
    target::{Dump, Image},
    trend::History,
    verdict::{self, Censuses, Coverage, Evidence, Losses},
};

/// Judged, with what a scan of it found to be lost.
pub fn of_dump(dump: &Dump, images: Arc<[Image]>, losses: Losses) -> Result<Process> {
    let (began, mut series) = (Instant::now(), Series::default());
    let census = Counter::new(FINDERS, images)
        .knowing(runtime::FINDERS, true)
        .collecting(runtime::COLLECTORS, room_for_holders)
        .take(dump, for_report())?;
    series.record(&census, 0, began.elapsed().as_secs_f64(), &mut Ages::default());
    let mut process = Process {
        pid: dump.pid(),
        comm: dump.comm().to_owned(),
        executable: dump.executable(),
        started_at: dump.written_at().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
        census_only: true,
        ..Process::default()
    };
    let evidence = Evidence {
        sites: Vec::new(),
        callers: Vec::new(),
        innermost: Vec::new(),
        history: &History::new(Duration::from_secs(1)).courses(0, 0, 0),
        windows: None,
        hunt: None,
        resident: &[],
        coverage: Coverage::default(),
        census: Some(Censuses { series: &series, losses }),
    };
    verdict::judge(&evidence).enter(&mut process);
    process.count_heap();
    verdict::conclude(&mut process);
    Ok(process)
}
