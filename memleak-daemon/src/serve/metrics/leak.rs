//! The series that alerts go by: one set for each process, or service, that leaks now.

use prometheus::Result;

use super::sheet::{self, Sheet, label};
use crate::model::Finding;

const MOST_FINDINGS: usize = 5;

/// `who` is the PID, the name and the service, of which either the first two or the last are empty.
pub fn add(sheet: &mut Sheet, who: [&str; 3], findings: &[Finding]) -> Result<()> {
    let leaks = || findings.iter().filter(|it| it.grows());
    for leak in leaks() {
        sheet.add(&sheet::LEAK_GROWTH, &who, leak.growth_bytes_per_second)?;
        if leak.scanned_at.is_some() {
            sheet.add(&sheet::LEAK_LOST, &who, leak.lost_bytes as f64)?;
        }
    }
    for leak in leaks().take(MOST_FINDINGS) {
        let lost = (leak.lost_bytes > 0).then_some("nothing");
        let holder = leak.holder.as_deref().or(lost);
        let [function, location, kind, holder] =
            [leak.function.as_deref(), leak.location.as_deref(), leak.kind.as_deref(), holder]
                .map(|text| label(text.unwrap_or_default()));
        let labels = [&who[..], &[&function, &location, &kind, &holder]].concat();
        sheet.add(&sheet::FINDING, &labels, leak.growth_bytes_per_second)?;
    }
    Ok(())
}
