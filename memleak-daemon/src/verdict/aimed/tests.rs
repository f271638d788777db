//! Seeded hunts in a size class whose sites take each other's freed addresses.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::*;
use crate::{
    aim::{Covered, Lasting, Marks, Pile, Source},
    heap::{Sighting, look::Look},
    model::{Nanos, SECOND, heap::Type},
};

/// Two busy sites, a rare one, and a cache.
const FIRST: SiteIndex = 0;
const SECOND_SITE: SiteIndex = 1;
const RARE: SiteIndex = 2;
const CACHE: SiteIndex = 3;
const STEP: Nanos = 200_000;
/// Of each cycle's steps, a window takes the first few, and its blocks are read a little later.
const CYCLE: (u64, u64, u64) = (500, 50, 55);

#[derive(Clone, Copy, Default)]
struct Plot {
    /// It leaks ten blocks a second.
    culprit: SiteIndex,
    /// The blocks of all sites look the same, but for a serial number.
    alike: bool,
    /// The cold probes are in for only one second in four.
    flickers: bool,
    /// The rare site has no cold probe, and takes the addresses that the cache frees.
    shadows: bool,
    /// The cache gets its cold probe only after so many seconds.
    late: u64,
}

struct World {
    plot: Plot,
    marks: Marks,
    blocks: BTreeMap<u64, Look>,
    free: Vec<u64>,
    step: u64,
}

impl World {
    fn is_cold(&self) -> bool {
        !self.plot.flickers || (self.step * STEP / SECOND).is_multiple_of(4)
    }

    fn allocate(&mut self, site: SiteIndex) -> u64 {
        let address = self.free.pop().unwrap_or(256 * (1 + self.blocks.len() as u64));
        let filler =
            if self.plot.alike || site == RARE { 0 } else { [0, 7, 0, u64::MAX][site as usize] };
        let look = Look::of_words([0, self.step].into_iter().chain([filler; 6]));
        self.blocks.insert(address, look);
        let (at, in_window) = (self.step * STEP, self.step % CYCLE.0 < CYCLE.1);
        let is_sieve = (self.step / CYCLE.0).is_multiple_of(3);
        if in_window && is_sieve {
            self.marks.make(address, site, at, 200, Source::Sieve);
            self.marks.glimpse(address, look);
        }
        match site {
            RARE if self.plot.shadows && in_window => {
                self.marks.make(address, site, at, 200, Source::Hot)
            }
            RARE if self.plot.shadows => {}
            CACHE if at < self.plot.late * SECOND => {}
            RARE | CACHE if self.is_cold() => self.marks.make(address, site, at, 200, Source::Cold),
            FIRST | SECOND_SITE if in_window && !is_sieve => {
                self.marks.make(address, site, at, 200, Source::Hot)
            }
            _ => {}
        }
        address
    }

    fn watch(&mut self) {
        let at = self.step * STEP;
        self.marks.note_cold(at, self.is_cold());
        if self.step % CYCLE.0 == CYCLE.2 {
            let from = at - CYCLE.2 * STEP;
            let (until, span) = (from + CYCLE.1 * STEP, CYCLE.0 * STEP);
            self.marks.cover(Covered {
                from,
                until,
                read: at,
                span,
                guards: true,
                of_births: false,
            });
            for (address, born) in self.marks.list(true) {
                self.marks.look(address, born, self.blocks[&address]);
            }
        }
        if at % SECOND == SECOND - STEP {
            for (address, born) in self.marks.list(false) {
                let found =
                    Sighting { kind: 1, size: 200, footprint: 208, look: self.blocks[&address] };
                self.marks.sight(
                    address,
                    born,
                    (!self.free.contains(&address)).then_some(found),
                    at,
                );
            }
        }
    }
}

/// The sites that are `leaking` at any time in 40 s, and their share in the end.
fn hunt(plot: Plot, seed: u64) -> BTreeMap<SiteIndex, f64> {
    let (blocks, free, marks) = Default::default();
    let (mut world, mut rng) = (World { plot, marks, blocks, free, step: 0 }, Rng::with_seed(seed));
    let mut cache: Vec<_> = (0..400).map(|_| world.allocate(CACHE)).collect();
    let (mut queue, mut accused) = (VecDeque::new(), BTreeMap::new());
    let (id, growth_bytes_per_second) = (format!("{:016x}", 1), 2080.0);
    let kind = Type {
        id,
        verdict: Verdict::Leaking,
        growth_bytes_per_second,
        growth_objects_per_second: 10.0,
        ..Type::default()
    };
    let heap = Heap { types: vec![kind], ..Heap::default() };
    let mut turns = (0..40).cycle();
    world.marks.hunt(0, false);
    while world.step * STEP < 40 * SECOND {
        world.step += 1;
        let fails = rng.u32(..500) == 0 && !plot.shadows;
        for site in
            [FIRST, SECOND_SITE].into_iter().chain((fails && plot.culprit == RARE).then_some(RARE))
        {
            let address = world.allocate(site);
            queue.extend((!fails || site != plot.culprit).then_some(address));
        }
        world.free.extend(queue.drain(..queue.len().saturating_sub(rng.usize(4..12))));
        if rng.u32(..250) == 0 {
            let slot = if plot.shadows { turns.next().unwrap() } else { rng.usize(..cache.len()) };
            let new = world.allocate(CACHE);
            world.free.push(std::mem::replace(&mut cache[slot], new));
            if plot.shadows && rng.u32(..8) > 0 {
                world.allocate(RARE);
            }
        }
        world.watch();
        if (world.step * STEP).is_multiple_of(SECOND) {
            accused.values_mut().for_each(|share| *share = 0.0);
            let blames =
                read(&world.marks.evidence(world.step * STEP).unwrap(), &heap, |it| it as usize);
            accused.extend(
                blames.iter().filter(|it| it.sign == Sign::Piles).map(|it| (it.site, it.share)),
            );
        }
    }
    accused
}

#[track_caller]
fn assert_named(plot: Plot, least: usize) {
    let runs: Vec<_> = (0..10).map(|seed| hunt(plot, seed)).collect();
    assert!(runs.iter().flat_map(BTreeMap::keys).all(|&site| site == plot.culprit), "{runs:?}");
    let named = runs.iter().filter(|run| run.get(&plot.culprit) >= Some(&Credit::MOST));
    assert!(named.count() >= least, "{runs:?}");
}

#[test]
fn a_rare_path_is_named_and_not_the_busy_site_whose_addresses_it_takes() {
    assert_named(Plot { culprit: RARE, ..Plot::default() }, 10);
    assert_named(Plot { culprit: RARE, alike: true, ..Plot::default() }, 10);
}

#[test]
fn a_busy_site_is_named_and_neither_its_neighbour_nor_the_cache() {
    assert_named(Plot { culprit: SECOND_SITE, ..Plot::default() }, 10);
    assert_named(Plot { culprit: SECOND_SITE, alike: true, ..Plot::default() }, 7);
}

#[test]
fn gaps_in_the_cold_probes_bring_no_blame_on_others() {
    assert_named(Plot { culprit: RARE, flickers: true, ..Plot::default() }, 7);
}

#[test]
fn a_site_is_not_blamed_for_a_leak_that_takes_the_addresses_that_it_frees() {
    assert_named(Plot { culprit: RARE, shadows: true, alike: true, ..Plot::default() }, 0);
}

#[test]
fn a_cache_whose_probe_came_late_is_not_blamed_before_it_could_show_its_deaths() {
    for late in [4, 7] {
        assert_named(Plot { culprit: SECOND_SITE, late, ..Plot::default() }, 10);
    }
}

#[test]
fn a_line_that_gets_a_new_stack_midway_is_not_counted_twice() {
    let own = Pile { marks: 10, bytes: 500.0, moments: 1 };
    let [early, late] =
        [0.0, 0.5].map(|unwatched| Lasting { own, unwatched, ..Lasting::default() });
    let bytes = |rows: &[&Lasting]| line::Line::of(rows, &|row| Some(row.own)).sum.bytes;
    assert_eq!([bytes(&[&early, &late]), bytes(&[&late])], [1000.0; 2]);
}

#[test]
fn looks_name_no_line_while_another_is_too_new_to_judge() {
    let alike = Pile { marks: 30, bytes: 1000.0, moments: u64::MAX };
    let old = Lasting { site: CACHE, kind: 1, alike, blocks: 1.0, ..Lasting::default() };
    let new = Lasting { site: RARE, is_cold: true, unwatched: 0.5, ..old.clone() };
    let kind = Type {
        id: format!("{:016x}", 1),
        verdict: Verdict::Leaking,
        growth_bytes_per_second: 100.0,
        growth_objects_per_second: 3.0,
        ..Type::default()
    };
    let heap = Heap { types: vec![kind], ..Heap::default() };
    let is_named = |lasting| {
        let blames = read(&Hunt { age: 5.0, span: 10.0, lasting }, &heap, |it| it as usize);
        blames.iter().any(|it| it.sign == Sign::Piles)
    };
    assert!(is_named(vec![old.clone()]) && !is_named(vec![old, new]));
}
