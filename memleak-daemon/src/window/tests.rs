//! A simulated heap, seen for 8 ms in about every 600, with a leak and decoys in one size class.

use std::collections::{BTreeMap, HashMap};

use super::*;
use crate::{
    ledger::{Block, Blocks, Totals},
    model::Verdict,
    target::Family,
};

const MILLISECOND: u64 = 1_000_000;
const SIZE: u64 = 64;

/// A site that allocates one block in every `period` milliseconds.
struct Habit {
    period: u64,
    /// When a block that is born at the given millisecond is freed.
    dies: fn(u64) -> u64,
    /// Whether each block has contents of its own.
    distinct: bool,
}

const LEAK: Habit = Habit { period: 1, dies: |_| u64::MAX, distinct: true };
const ZEROED_LEAK: Habit = Habit { distinct: false, ..LEAK };
const ZEROED_CACHE: Habit = Habit { period: 2, dies: |born| born + 800, distinct: false };
const BATCH: Habit =
    Habit { period: 2, dies: |born| (born + 1).next_multiple_of(3000), distinct: false };
const SECONDS_OLD: Habit = Habit { period: 2, dies: |born| born + 4000, distinct: true };

/// Like jemalloc, the allocator reuses the last block freed, and doesn't write to freed blocks.
fn simulate(habits: &[Habit], seconds: u64, seed: u64) -> Vec<Judgement> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut blocks, mut totals) = (Blocks::default(), Totals::default());
    let (mut survivors, mut witness) = (Survivors::default(), Witness::default());
    let (mut contents, mut free, mut top) = (HashMap::new(), Vec::new(), 1 << 30);
    let mut deaths = BTreeMap::<u64, Vec<u64>>::new();
    let (mut window, mut weight) = (0..8, 1.0);
    for tick in 0..seconds * 1000 {
        let (now, seen) = (tick * MILLISECOND, window.contains(&tick));
        for address in deaths.remove(&tick).unwrap_or_default() {
            free.push(address);
            match seen.then(|| blocks.free(address, &mut totals)) {
                Some(Some(block)) => survivors.saw_death(address, &block, now, weight),
                Some(None) => survivors.saw_unknown_free(address),
                None => {}
            }
        }
        for (site, habit) in
            habits.iter().enumerate().rev().filter(|(_, habit)| tick % habit.period == 0)
        {
            let address = free.pop().unwrap_or_else(|| {
                top += SIZE;
                top
            });
            contents.insert(address, if habit.distinct { random.u64(..) } else { site as u64 });
            deaths.entry((habit.dies)(tick)).or_default().push(address);
            if seen {
                let block =
                    Block { size: SIZE, born: now, site: site as u32, weight: weight as f32 };
                if let Some(old) = blocks.allocate(address, block, &mut totals) {
                    survivors.saw_death(address, &old, now, weight);
                }
                survivors.saw_allocation(address);
            }
        }
        let closes = tick + 1 == window.end;
        if closes || tick % 250 == 0 {
            let due = survivors.due(&blocks, now, closes);
            survivors.check(
                due.into_iter().map(|due| (due, contents.get(&due.0).copied())),
                now,
                &mut blocks,
                &mut totals,
            );
            witness.observe(now, top, top);
        }
        if closes {
            survivors.end_window();
            let gap = random.u64(500..700);
            (window, weight) = (window.end + gap..window.end + gap + 8, 1.0 + gap as f64 / 8.0);
        }
    }
    let evidence = survivors.evidence(&blocks, Family::Jemalloc, seconds * SECOND);
    judge(&evidence, &witness, 100.0, 0.0).judgements
}

fn leaking(habits: &[Habit], seconds: u64, seed: u64) -> Vec<(u32, f64)> {
    let leaking = simulate(habits, seconds, seed)
        .into_iter()
        .filter(|judgement| judgement.verdict == Verdict::Leaking);
    leaking.map(|judgement| (judgement.site, judgement.bytes_per_second)).collect()
}

#[test]
fn the_leak_is_found_among_decoys_at_its_rate() {
    for seed in 0..6 {
        for leak in [LEAK, ZEROED_LEAK] {
            let found = leaking(&[leak, ZEROED_CACHE, BATCH, SECONDS_OLD], 45, seed);
            assert!(
                matches!(found[..], [(0, rate)] if (rate / 64_000.0 - 1.0).abs() < 0.3),
                "{found:?}, seed {seed}"
            );
        }
    }
}

#[test]
fn decoys_alone_are_never_leaking() {
    for seed in 0..6 {
        assert_eq!(leaking(&[ZEROED_CACHE, BATCH, SECONDS_OLD], 45, seed), []);
    }
}

#[test]
fn a_site_that_begins_to_leak_late_in_a_long_trace_is_found() {
    let late = Habit { dies: |born| if born < 520_000 { born + 3000 } else { u64::MAX }, ..LEAK };
    let found = leaking(&[late, ZEROED_CACHE, BATCH, SECONDS_OLD], 600, 0);
    assert!(matches!(found[..], [(0, rate)] if (rate / 64_000.0 - 1.0).abs() < 0.3), "{found:?}");
}

#[test]
fn long_lived_blocks_are_no_late_leak_even_while_the_process_grows() {
    let cache = Habit { dies: |born| born + 100_000, ..SECONDS_OLD };
    let batch = Habit { dies: |born| (born + 1).next_multiple_of(240_000), ..SECONDS_OLD };
    let found = leaking(&[LEAK, cache, batch], 700, 0);
    assert!(matches!(found[..], [(0, _)]), "{found:?}");
}

#[test]
fn of_two_sites_that_each_explain_all_the_growth_neither_is_leaking() {
    let site = |site| Evidence {
        site,
        seconds: 30.0,
        bytes: [1e6; 3],
        moments: [12; 3],
        footprint: 1.0,
        fresh: 1.0,
        ..Evidence::default()
    };
    for (rate, verdict) in [(100_000, Verdict::Suspect), (200_000, Verdict::Leaking)] {
        let mut witness = Witness::default();
        (0..30).for_each(|second| witness.observe(second * SECOND, rate * second, 0));
        let horizon = Horizon { seconds: 30.0, sites: vec![site(0), site(1)] };
        let judgements = judge(&[horizon], &witness, 1.0, 0.0).judgements;
        assert_eq!([judgements[0].verdict, judgements[1].verdict], [verdict; 2]);
    }
}
