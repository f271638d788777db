//! Which leaks are new, which remain and which are gone. Rates tell that, whatever the traces' lengths.

use serde::Serialize;

use crate::{
    model::{Finding, Process, Verdict},
    report::findings,
};

/// A leak is known to be gone if the new report could have shown it: it ran for this share of the old
/// one's time, or for this many seconds.
const LONG_ENOUGH: (f64, f64) = (0.25, 30.0);
/// A leak is no news if it was a suspect at this share of its rate.
const SAME_PACE: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    New,
    Remains,
    /// The new report saw too little to say.
    Unjudged,
    Gone,
}

#[derive(Debug, Serialize)]
pub struct LeakChange {
    pub change: Change,
    pub old_growth_bytes_per_second: Option<f64>,
    pub new_growth_bytes_per_second: Option<f64>,
    pub old_lost_bytes: u64,
    /// As the new report has it or, failing that, the old.
    pub finding: Finding,
}

/// `known` are the findings of all the old processes of that name, which need not pair in order.
pub fn between(old: Option<&Process>, new: Option<&Process>, known: &[Finding]) -> Vec<LeakChange> {
    let [before, after] = [old, new].map(|it| it.map(findings::of).unwrap_or_default());
    let is_leak = |it: &Finding| it.verdict == Verdict::Leaking || it.lost_bytes > 0;
    let present = after.iter().filter_map(|finding| {
        let alike = before.iter().chain(known).filter(|it| it.is_like(finding));
        let rate = |it: &Finding| it.growth_bytes_per_second;
        let earlier = alike.max_by(|a, b| rate(a).total_cmp(&rate(b)));
        let is_same =
            |it: &Finding| !finding.grows() || it.grows() || rate(it) >= SAME_PACE * rate(finding);
        (is_leak(finding) || earlier.is_some_and(is_leak)).then(|| LeakChange {
            change: if earlier.is_some_and(is_same) { Change::Remains } else { Change::New },
            old_growth_bytes_per_second: earlier.map(|it| it.growth_bytes_per_second),
            new_growth_bytes_per_second: Some(finding.growth_bytes_per_second),
            old_lost_bytes: earlier.map_or(0, |it| it.lost_bytes),
            finding: finding.clone(),
        })
    });
    let absent = before.iter().filter(|it| is_leak(it) && !after.iter().any(|to| to.is_like(it)));
    let absent = absent.map(|finding| {
        let is_gone = old.zip(new).is_some_and(|(old, new)| would_show(finding, old, new));
        LeakChange {
            change: if is_gone { Change::Gone } else { Change::Unjudged },
            old_growth_bytes_per_second: Some(finding.growth_bytes_per_second),
            new_growth_bytes_per_second: None,
            old_lost_bytes: finding.lost_bytes,
            finding: finding.clone(),
        }
    });
    let mut all = Vec::from_iter(present.chain(absent));
    all.sort_by_key(|it| it.change);
    all
}

fn would_show(finding: &Finding, old: &Process, new: &Process) -> bool {
    if !finding.grows() {
        return new.scan.summary.is_some();
    }
    let is_unjudged = |site: &crate::model::Site| {
        site.verdict == Verdict::Unknown && Some(site.function()) == finding.function
    };
    new.trend.verdict != Verdict::Unknown
        && new.trend.unexplained_growth.is_none()
        && !new.sites.iter().any(is_unjudged)
        && new.trend.filter.as_ref().is_none_or(|it| it.omitted_verdict > Verdict::Suspect)
        && new.duration_seconds >= (LONG_ENOUGH.0 * old.duration_seconds).min(LONG_ENOUGH.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::fixture::{process, site};

    fn run(seconds: f64, sites: &[(&str, Verdict)]) -> Process {
        let each = |&(name, verdict): &(&str, Verdict)| crate::model::Site {
            growth_bytes_per_second: if verdict == Verdict::Stable { 0.0 } else { 100.0 },
            ..site(&[name, "main"], (100.0 * seconds) as u64, verdict)
        };
        Process { duration_seconds: seconds, ..process(sites.iter().map(each).collect()) }
    }

    #[test]
    fn a_shorter_trace_is_no_fix() {
        use Verdict::{Leaking, Stable, Suspect, Unknown};
        let old = run(60.0, &[("accept", Leaking)]);
        for (new, expected) in [
            (run(10.0, &[("accept", Leaking)]), &[Change::Remains][..]),
            (run(10.0, &[("accept", Suspect)]), &[Change::Remains]),
            (run(1.0, &[("accept", Unknown)]), &[Change::Unjudged]),
            (run(5.0, &[("accept", Stable)]), &[Change::Unjudged]),
            (run(20.0, &[("accept", Stable)]), &[Change::Gone]),
            (run(60.0, &[("parse", Leaking)]), &[Change::New, Change::Gone]),
        ] {
            let changes = between(Some(&old), Some(&new), &[]);
            assert_eq!(Vec::from_iter(changes.iter().map(|it| it.change)), expected, "{new:?}");
        }
    }

    #[test]
    fn a_slow_suspect_is_no_excuse_and_a_siblings_leak_is() {
        let (mut old, new) =
            (run(60.0, &[("parse", Verdict::Suspect)]), run(60.0, &[("parse", Verdict::Leaking)]));
        old.trend.groups[0].growth_bytes_per_second = 1.0;
        let change = |known| between(Some(&old), Some(&new), known)[0].change;
        assert_eq!([change(&[]), change(&findings::of(&new))], [Change::New, Change::Remains]);
    }
}
