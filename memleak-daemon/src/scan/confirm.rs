//! Reads a running target again and again, until it is sure of what is lost.
//!
//! A pointer that moves while memory is read can be missed. A lost block stays lost, so only what
//! every pass misses counts.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{
    graph::{index::Index, reach::Reach, roots},
    reading::Reading,
    suspects::{self, Kin, Suspect},
};
use crate::target::space::Gone;

/// So many passes in a row without a suspect turning up end the matter.
const QUIET_PASSES: u32 = 6;
/// After the second, no pass starts once confirming has taken this long.
const CONFIRMING: Duration = Duration::from_secs(1);
/// Lets a thread that was caught with a pointer in a register move on.
const BETWEEN_PASSES: Duration = Duration::from_millis(30);

/// Narrows `lost`, and returns those of them that further passes could have cleared.
pub fn confirm(lost: &mut Vec<Suspect>, reading: &mut Reading) -> Result<Vec<Suspect>> {
    let (began, mut quiet) = (Instant::now(), 0);
    // How many suspects turned up, less how many remain.
    let mut balance = FxHashMap::<Kin, i64>::default();
    // A block of a busy type is often freed, and another put in its place, within one pass.
    let mut least = 2;
    while !lost.is_empty()
        && quiet < QUIET_PASSES
        && (reading.passes < least || began.elapsed() < CONFIRMING)
    {
        thread::sleep(BETWEEN_PASSES);
        let cleared = match pass(lost, reading) {
            Err(error) if error.is::<Gone>() => break,
            other => other?,
        };
        quiet = if cleared.is_empty() { quiet + 1 } else { 0 };
        for suspect in cleared {
            *balance.entry(suspect.kin).or_default() += 1;
            least = if let Kin::Type(_) = suspect.kin { 3 } else { least };
        }
    }
    for suspect in &*lost {
        balance.entry(suspect.kin).and_modify(|balance| *balance -= 1);
    }
    let restless = |kin| quiet < QUIET_PASSES && balance.get(&kin).is_some_and(|it| *it >= 0);
    Ok(lost.extract_if(.., |suspect| restless(suspect.kin)).collect())
}

/// Takes out of `lost` those that turn up or are freed, and returns those that show the first pass
/// to have been wrong. A traced block that is freed shows nothing: it may only have been young.
fn pass(lost: &mut Vec<Suspect>, reading: &mut Reading) -> Result<Vec<Suspect>> {
    let mut snapshot = reading.read(None)?;
    let spans = Index::new(lost.iter().map(|each| each.address..each.end).collect());
    snapshot.narrow(|address| spans.find(address).is_some());
    let graph = reading.link(snapshot, &[]);
    let mut cleared = suspects::compare(lost, &graph, reading.space)?;
    // Every other block was reachable a moment ago, or is new.
    let mut reach = Reach::new(&graph);
    let is_lost = suspects::marks(&graph, lost);
    reach.adopt(&graph, roots::UNKNOWN, |node| !is_lost[node as usize]);
    lost.retain(|suspect| {
        let reached = suspects::locate(&graph, suspect).map(|node| reach.has(node));
        cleared.extend(reached.unwrap_or(matches!(suspect.kin, Kin::Type(_))).then_some(*suspect));
        reached == Some(false)
    });
    Ok(cleared)
}
