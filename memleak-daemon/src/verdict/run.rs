//! Judges a program that has ended by its run, and not by its shutdown.

use super::{
    evidence::{Censuses, Evidence},
    judge::{Verdicts, judge},
};
use crate::{
    heap::series::Series,
    model::{Verdict, heap::Heap},
    trend::before_shutdown,
};

/// `crest` is its censuses before the heap began to shrink.
pub fn judge_run(evidence: &Evidence, has_ended: bool, crest: Option<&Series>) -> Verdicts {
    let run = has_ended.then(|| without_shutdown(evidence, crest));
    run.flatten().unwrap_or_else(|| judge(evidence))
}

/// `None` unless it freed a leak on its way out: mere suspects would be the start-up of every short
/// program.
fn without_shutdown(evidence: &Evidence, crest: Option<&Series>) -> Option<Verdicts> {
    let run = evidence.history.before_shutdown();
    if run.is_none() && crest.is_none() {
        return None;
    }
    let (history, freed) = run.as_ref().map_or((evidence.history, &[][..]), |it| (&it.0, &it.1));
    let census = evidence
        .census
        .as_ref()
        .map(|it| Censuses { series: crest.unwrap_or(it.series), losses: it.losses.clone() });
    let resident = before_shutdown(evidence.resident, history.tick);
    let mut verdicts = judge(&Evidence { history, resident, census, ..evidence.clone() });
    let mut has_leak = crest.is_some() && verdicts.heap.as_ref().is_some_and(leaks);
    for &site in freed {
        let site = &mut verdicts.sites[site];
        has_leak |= site.verdict == Verdict::Leaking;
        if site.verdict <= Verdict::Suspect {
            site.reason = site.reason.replace("are still live", "were live");
            site.reason += ", until the program freed them on its way out";
        }
    }
    has_leak.then_some(verdicts)
}

fn leaks(heap: &Heap) -> bool {
    heap.overall_verdict == Verdict::Leaking
        || heap.types.iter().any(|it| it.verdict == Verdict::Leaking)
}
