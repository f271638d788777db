//! The gate on what changed between two reports.

use super::ruling::{FailOn, Ruling};
use crate::{
    model::Verdict,
    report::diff::{Diff, leaks::Change},
};

/// Only the leaks that the older report lacks fail it.
pub fn judge_diff(diff: &Diff, fail_on: &[FailOn]) -> Ruling {
    let mut ruling = Ruling::default();
    let (by_growth, by_loss) =
        (fail_on.contains(&FailOn::Leaking), fail_on.contains(&FailOn::Unreachable));
    for process in diff.processes.iter().filter(|it| !fail_on.is_empty() && !it.tool) {
        let Some(new) = &process.new else { continue };
        let who = format!("{} (pid {})", process.comm, process.pid);
        for leak in process.leaks.iter().filter(|it| it.change <= Change::Remains) {
            let is_new = leak.change == Change::New;
            let was_scanned = process.old.as_ref().is_none_or(|old| old.scanned);
            let is_newly_lost =
                leak.finding.lost_bytes > 0 && leak.old_lost_bytes == 0 && was_scanned;
            if by_growth && is_new && leak.finding.verdict == Verdict::Leaking
                || by_loss && is_newly_lost
            {
                ruling.fails = true;
                ruling.notes.push(format!("{who} has a new leak in {}", leak.finding.title()));
            }
        }
        if new.omits_leaks {
            ruling.blind = Some(format!(
                "the new report leaves out leaks of {who}\nSave it without --top and --cutoff."
            ));
        } else if by_growth && new.is_blind {
            ruling.blind = Some(format!(
                "{who} grows in the new report, and nothing there shows why\nTrace it for longer, with its children."
            ));
        } else if by_growth && new.verdict == Verdict::Unknown && !new.has_execed {
            ruling
                .notes
                .push(format!("{who} passes only because too little of it was seen to judge"));
        }
        if by_loss
            && [Some(new), process.old.as_ref()]
                .into_iter()
                .flatten()
                .any(|it| !it.scanned && !it.has_execed)
        {
            ruling.blind = Some(format!(
                "--fail-on unreachable needs a scan in both reports, and {who} lacks one; trace with --scan"
            ));
        }
    }
    ruling
}
