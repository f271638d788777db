//! Says what a scan could not see.

use crate::{
    model::{Mode, scan::TargetState},
    scan::{graph::roots, source::Sight, survey::Survey},
    target::{Backing, Mapping},
    units,
};

pub fn of(survey: &Survey, sight: Sight, weak: &[String]) -> Vec<String> {
    let snapshot = &survey.graph.snapshot;
    let (counted, most) = (snapshot.census().is_some(), survey.unseen_holders());
    let unseen = match survey.state {
        TargetState::Running if counted => Some(format!(
            "The process kept running, so its registers were not seen. They could be holding {most} \
             structures, so as many of each type are only unconfirmed. --pause reads them."
        )),
        TargetState::Running => Some(
            "The process kept running, so its registers were not seen, and a block that only a \
             register holds looks lost. --pause reads them."
                .to_owned(),
        ),
        TargetState::Dumped if most > 0 => Some(format!(
            "Some of its threads may have been inside the allocator, so {most} structures of \
             each type are only unconfirmed."
        )),
        _ => None,
    };
    let dumped = (survey.state == TargetState::Dumped).then_some(
        "What only memory that the core leaves out holds, such as a shared file, looks lost.",
    );
    let cramped = survey.cramped.then_some(
        "There was too little memory to follow the untraced blocks too, so types have no findings.",
    );
    let mode = match snapshot.heap.mode {
        _ if sight == Sight::Census && !counted => {
            Some("No heap was read, so it had no blocks to search.")
        }
        _ if sight == Sight::Census => None,
        Mode::Exact if snapshot.heap.whole => None,
        Mode::Exact if counted => None,
        Mode::Sampled if counted => {
            Some("Only sampled blocks have a site, so the figures of sites are estimates.")
        }
        Mode::Windowed if counted => Some(
            "Only blocks from the tracing windows have a site, so the figures of sites are \
             estimates. Such a block may have been freed unseen and another put in its place, so \
             its loss is shown only at sites that are already judged to be leaking.",
        ),
        Mode::Exact => Some(
            "Untraced memory, such as that from before attaching, counts as a possible holder, so \
             more may be lost than is shown. Paths through it are inferred.",
        ),
        Mode::Sampled => Some(
            "Only sampled blocks are known, so figures are estimates and paths through the others \
             are inferred. Those count as possible holders, so most of a lost structure looks \
             held. --exact lifts this.",
        ),
        Mode::Windowed if snapshot.heap.unbroken_since.is_some() => Some(
            "Tracing has had gaps. Memory that was allocated in them counts as a possible holder, \
             and a block from before the last one may have been freed unseen, so its loss is shown \
             only at sites that are already judged to be leaking.",
        ),
        Mode::Windowed => Some(
            "Only blocks from the tracing windows are known, so figures are estimates and paths \
             through the others are inferred. Any memory counts as a possible holder, and a block \
             with no pointer to it may have been freed unseen, so loss is shown only at sites that \
             are already judged to be leaking. --exact lifts this.",
        ),
    };
    let hidden = "A pointer that is encoded, unaligned or kept outside the process is not seen, and a \
                  stale or accidental one keeps a block reachable.";
    let coroutines = survey.modules.iter().any(|module| module.makes_contexts).then_some(
        "The program makes coroutines, so its dead stack counts as a holder, and more may be lost \
         than is shown.",
    );
    let unmatched = weak.iter().filter(|wanted| roots::is_offset(wanted));
    let unmatched = unmatched
        .filter(|wanted| survey.graph.roots.iter().all(|root| root.name != **wanted))
        .map(|wanted| format!("No root begins at {wanted}, so --weak changed nothing there."));
    let swapped = (snapshot.swapped_bytes() > 0).then(|| {
        let size = units::bytes(snapshot.swapped_bytes() as f64);
        format!("{size} is swapped out and was not read, so no block is called lost.")
    });
    let is_locked = |m: &&Mapping| !m.accessible() && m.backing != Backing::File;
    let locked: u64 = snapshot.mappings.iter().filter(is_locked).map(|m| m.resident).sum();
    let locked = (locked > 0).then(|| {
        let size = units::bytes(locked as f64);
        format!(
            "{size} is mapped with no access and was not read, so what it alone holds looks lost."
        )
    });
    swapped
        .into_iter()
        .chain(locked)
        .chain(unmatched)
        .chain(unseen)
        .chain(
            [dumped, cramped, mode, coroutines, Some(hidden)]
                .into_iter()
                .flatten()
                .map(String::from),
        )
        .collect()
}
