//! Copies of real heaps, damaged or changing at random, give no wrong total as exact.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use anyhow::Result;
use fastrand::Rng;
use memleak_daemon::{
    heap::{Counter, FINDERS, Wanted, reader::State},
    runtime,
    target::{
        Image, Mapping,
        space::{AddressSpace, Live},
    },
};
use memleak_tests::{Allocator, Child, Program, python};

const PAGE: u64 = 4096;
/// What the program fills its blocks with.
const FILL: u64 = 0x5a5a_5a5a_5a5a_5a5a;
/// A walk that reads this many times what the sound heap takes is taken to be endless.
const PATIENCE: u64 = 300;

#[derive(Clone)]
struct Copy {
    mappings: Vec<Mapping>,
    pages: BTreeMap<u64, Arc<Vec<u64>>>,
}

impl Copy {
    fn of(live: &Live) -> Self {
        let (mappings, mut pages) = (live.mappings().unwrap(), BTreeMap::new());
        let mut keep = |address: u64, words: &[u64]| {
            let starts = (address..).step_by(PAGE as usize);
            pages.extend(starts.zip(words.chunks(512).map(|page| Arc::new(page.to_vec()))));
            Ok(())
        };
        for mapping in mappings.iter().filter(|it| it.readable && !it.executable) {
            live.sweep(mapping.range.clone(), &mut keep).unwrap();
        }
        Self { mappings, pages }
    }
}

/// Shows its first copy for `change_at` reads, and its second from then on.
struct Space<'a> {
    copies: [&'a Copy; 2],
    change_at: u64,
    most_reads: u64,
    reads: Cell<u64>,
    read: RefCell<BTreeSet<u64>>,
}

impl<'a> Space<'a> {
    fn new(copies: [&'a Copy; 2], change_at: u64, most_reads: u64) -> Self {
        Self { copies, change_at, most_reads, reads: Cell::new(0), read: RefCell::default() }
    }

    fn now(&self) -> &Copy {
        self.copies[usize::from(self.reads.get() >= self.change_at)]
    }

    /// The blocks in use, if their total is given as exact.
    fn count(&self, images: &Arc<[Image]>) -> Option<Blocks> {
        let wanted = Wanted { blocks: true, ..Wanted::default() };
        let census = Counter::new(FINDERS, images.clone()).take(self, wanted).unwrap();
        let Some(heap) = census.describe().filter(|heap| heap.exact) else {
            assert!(!census.warnings().is_empty());
            return None;
        };
        let used = census.blocks.iter().filter(|block| block.state == State::Used);
        let blocks = used.map(|it| (it.address, it.size + u64::from(it.header))).collect();
        assert_eq!(bytes(&blocks), heap.used_bytes as f64);
        Some(blocks)
    }
}

/// Addresses and footprints.
type Blocks = BTreeSet<(u64, u64)>;

fn bytes(blocks: &Blocks) -> f64 {
    blocks.iter().map(|(_, footprint)| *footprint as f64).sum()
}

impl AddressSpace for Space<'_> {
    fn mappings(&self) -> Result<Vec<Mapping>> {
        Ok(self.now().mappings.clone())
    }

    fn next_resident(&self, span: &Range<u64>) -> Result<(Vec<Range<u64>>, u64)> {
        let mut runs: Vec<Range<u64>> = Vec::new();
        for (&page, _) in self.now().pages.range(span.clone()) {
            match runs.last_mut().filter(|run| run.end == page) {
                Some(run) => run.end += PAGE,
                None => runs.push(page..page + PAGE),
            }
        }
        Ok((runs, span.end))
    }

    fn copy(&self, address: u64, bytes: &mut [u8]) -> Result<usize> {
        assert!(self.reads.replace(self.reads.get() + 1) < self.most_reads, "it never ends");
        let mut copied = 0;
        for (page, place) in (address..).step_by(PAGE as usize).zip(bytes.chunks_mut(4096)) {
            let Some(words) = self.now().pages.get(&page) else { break };
            // SAFETY: any `u64` is valid as bytes, which need no alignment.
            place.copy_from_slice(&unsafe { words.align_to::<u8>() }.1[..place.len()]);
            self.read.borrow_mut().insert(page);
            copied += place.len();
        }
        Ok(copied)
    }
}

/// A heap of several threads, before and after `change`.
fn copies(allocator: Allocator, change: &[&str]) -> ([Copy; 2], Arc<[Image]>) {
    copies_after(allocator, &["fill 2 6000", "leave 1 3000", "keep 2000 40"], change)
}

fn copies_after(
    allocator: Allocator,
    orders: &[&str],
    change: &[&str],
) -> ([Copy; 2], Arc<[Image]>) {
    let mut target = Child::ready(&mut allocator.shared(&Program::new("census/mixed.c")));
    for order in orders {
        target.ask(order);
    }
    let live = Live::open(target.pid(), None).unwrap();
    let before = Copy::of(&live);
    change.iter().for_each(|order| assert_eq!(target.ask(order), "ok"));
    ([before, Copy::of(&live)], Image::all(&live.folder()).into())
}

fn cases() -> Range<u64> {
    0..std::env::var("MEMLEAK_SEEDS").map_or(300, |seeds| seeds.parse().unwrap())
}

/// Spoils a word that may be part of a record. Each mapping is as likely as any other, so that
/// the few roots get their share.
fn spoil(copy: &mut Copy, read: &[Vec<u64>], rng: &mut Rng) -> String {
    let page = *rng.choice(read).and_then(|pages| rng.choice(pages)).unwrap();
    let words = Arc::make_mut(copy.pages.get_mut(&page).unwrap());
    let places: Vec<_> = (0..512).filter(|&at| ![0, FILL].contains(&words[at])).collect();
    let [at, other] = [(); 2].map(|()| rng.choice(&places).copied().unwrap_or(0));
    let (address, old) = (page + 8 * at as u64, words[at]);
    let values = [0, u64::MAX, rng.u64(..), address, words[other], old ^ 1 << rng.u32(..64)];
    words[at] = *rng.choice(&values).unwrap();
    format!("{address:#x}: {old:#x} to {:#x}", words[at])
}

under_each_allocator!(a_damaged_heap and musl);

fn a_damaged_heap(allocator: Allocator) {
    let ([sound, _], images) = copies(allocator, &[]);
    let whole = Space::new([&sound; 2], 0, u64::MAX);
    let truth = bytes(&whole.count(&images).unwrap());
    let read = whole.read.take();
    let read = sound.mappings.iter().map(|it| read.range(it.range.clone()).copied().collect());
    let read: Vec<Vec<_>> = read.filter(|pages: &Vec<_>| !pages.is_empty()).collect();
    let (mut noticed, mut wrong) = (0, Vec::new());
    for seed in cases() {
        let (mut rng, mut copy) = (Rng::with_seed(seed), sound.clone());
        let damage: Vec<_> = (0..8).map(|_| spoil(&mut copy, &read, &mut rng)).collect();
        let space = Space::new([&copy; 2], 0, PATIENCE * whole.reads.get());
        match space.count(&images).as_ref().map(bytes) {
            // One flipped bit can turn a block or a slab from used to free, and leave no trace.
            Some(used) if (used / truth - 1.0).abs() <= 0.03 => {}
            Some(used) => wrong.push(format!("{used} of {truth}: {damage:?}")),
            None => noticed += 1,
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(noticed > 0, "no damage reached a record");
}

/// Where the heap happens to lie decides which arenas share a leaf.
#[test]
fn a_lost_leaf_of_jemallocs_map_is_noticed() {
    let orders = ["gap 0x80000000", "fill 2 6000", "gap 0x80000000", "leave 1 3000"];
    let ([sound, _], images) = copies_after(Allocator::Jemalloc, &orders, &[]);
    let truth = bytes(&Space::new([&sound; 2], 0, u64::MAX).count(&images).unwrap());
    let library = images.iter().find(|image| image.name.starts_with("libjemalloc")).unwrap();
    let pages = sound.pages.range(library.span.clone());
    let sparse = pages.filter(|(_, words)| words.iter().filter(|&&word| word != 0).count() < 8);
    let slots = sparse
        .flat_map(|(&page, words)| (0..512).filter(|&at| words[at] != 0).map(move |at| (page, at)));
    let mut noticed = 0;
    for (page, at) in slots {
        let mut copy = sound.clone();
        Arc::make_mut(copy.pages.get_mut(&page).unwrap())[at] = 0;
        match Space::new([&copy; 2], 0, u64::MAX).count(&images).as_ref().map(bytes) {
            Some(used) => assert!((used / truth - 1.0).abs() <= 0.03, "{used} of {truth}"),
            None => noticed += 1,
        }
    }
    assert!(noticed >= 3, "only {noticed} leaves were tried");
}

#[test]
fn a_damaged_python_heap_still_has_most_of_its_objects() {
    let target = Child::ready(&mut python::script(python::interpreter(), "hoard.py"));
    let live = Live::open(target.pid(), None).unwrap();
    let (sound, images): (_, Arc<[Image]>) = (Copy::of(&live), Image::all(&live.folder()).into());
    let count = |space: &Space| {
        let mut counter = Counter::new(FINDERS, images.clone()).knowing(runtime::FINDERS, true);
        let census = counter.take(space, Wanted { holders: Some(u64::MAX), ..Wanted::default() });
        let types = census.unwrap().describe().into_iter().flat_map(|heap| heap.types);
        types.filter(|kind| !kind.holders().is_empty()).count()
    };
    let whole = Space::new([&sound; 2], 0, u64::MAX);
    let (all, read) = (count(&whole), [Vec::from_iter(whole.read.take())]);
    let damaged = |seed| {
        let (mut rng, mut copy) = (Rng::with_seed(seed), sound.clone());
        (0..1000).for_each(|_| _ = spoil(&mut copy, &read, &mut rng));
        count(&Space::new([&copy; 2], 0, PATIENCE * whole.reads.get()))
    };
    let held: Vec<_> = cases().step_by(15).map(damaged).collect();
    assert!(all > 100 && held.iter().any(|&it| it > all / 2), "{held:?} of {all}");
}

under_each_allocator!(a_heap_that_changes_under_the_walk and musl);

fn a_heap_that_changes_under_the_walk(allocator: Allocator) {
    let change = ["drop", "grow 100", "keep 20 5000", "hand 1 200", "drop"];
    let (copies, images) = copies(allocator, &change);
    let [before, after] = copies.each_ref().map(|copy| Space::new([copy; 2], 0, u64::MAX));
    let (old, new) = (before.count(&images).unwrap(), after.count(&images).unwrap());
    // A block that is there throughout must be counted, and one that never is must not.
    let (least, most) = (bytes(&(&old & &new)), bytes(&(&old | &new)));
    let (reads, mut exact) = (before.reads.get(), 0);
    for seed in cases() {
        let space =
            Space::new(copies.each_ref(), Rng::with_seed(seed).u64(..reads), PATIENCE * reads);
        if let Some(used) = space.count(&images).as_ref().map(bytes) {
            assert!((0.99 * least..=1.01 * most).contains(&used), "{used}: {least} to {most}");
            exact += 1;
        }
    }
    assert!(exact > 0);
}
