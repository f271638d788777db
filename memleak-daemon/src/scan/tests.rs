//! From made-up memory to the report.

use proptest::prelude::*;

use super::{
    fixture::{FRAME, Fake},
    inspect,
};
use crate::model::{
    Mode, Process, Site,
    scan::{Detail, Holder, RootKind},
};

fn site<'a>(process: &'a Process, id: &str) -> &'a Site {
    process.sites.iter().find(|site| site.id == id).unwrap()
}

fn detail<'a>(process: &'a Process, id: &str) -> &'a Detail {
    site(process, id).scan.detail.as_ref().unwrap()
}

fn holder<'a>(process: &'a Process, id: &str) -> &'a Holder {
    &site(process, id).scan.held_by.as_ref().unwrap()[0]
}

/// A list of subscribers with a body each. Returns its head.
fn subscribers(fake: &mut Fake, count: usize) -> u64 {
    (0..count).fold(0, |next, _| {
        let (subscriber, body) = (fake.block("subscribe", 16), fake.block("make_body", 96));
        fake.point(subscriber, next);
        fake.point(subscriber + 8, body + 5);
        subscriber
    })
}

#[test]
fn a_long_list_is_one_step_and_a_global_outranks_a_stack() {
    let mut fake = Fake::new();
    let (global, head) = (fake.global("subscribers"), subscribers(&mut fake, 1000));
    fake.point(global + 8, head);
    fake.point(FRAME, head);
    let process = fake.report();
    let held = holder(&process, "make_body");
    assert_eq!((&*held.root, held.root_offset, held.bytes), ("subscribers", Some(8), 96_000));
    assert_eq!((&held.via[..], held.steps[0].objects), (&["subscribe".to_owned()][..], 1000));
    assert!(!held.inferred && holder(&process, "subscribe").via.is_empty());
    let referrer = &detail(&process, "make_body").pointed_from[0];
    assert_eq!((&*referrer.origin.name, referrer.pointers), ("subscribe", 1000));
    let largest = &process.scan.summary.as_ref().unwrap().largest_holders;
    let largest: Vec<_> = largest.iter().map(|h| (&*h.origin.name, h.retained_bytes)).collect();
    assert_eq!(largest, [("subscribers", 112_000), ("subscribe", 112_000)]);
}

#[test]
fn a_lost_cycle_is_one_finding_with_what_hangs_from_it() {
    let mut fake = Fake::new();
    let hanging = subscribers(&mut fake, 10);
    let ring = [(); 3].map(|()| fake.block("ring", 32));
    (0..3).for_each(|n| fake.point(ring[n], ring[(n + 1) % 3]));
    fake.point(ring[2] + 8, hanging);
    let process = fake.report();
    let lost = detail(&process, "ring").lost.as_ref().unwrap();
    assert_eq!((lost.structures, lost.cycles, lost.bytes, lost.objects), (1, 1, 1216, 23));
    let body = detail(&process, "make_body");
    assert_eq!((&body.lost, &*body.lost_with.as_ref().unwrap().site), (&None, "ring"));
    let body = process.sites.iter().position(|site| site.id == "make_body").unwrap();
    assert_eq!(fake.findings().loss(body, &process.sites[body]), (960, true));
}

#[test]
fn dead_stack_and_freed_blocks_hold_nothing() {
    let mut fake = Fake::new();
    fake.heap.whole = false;
    let (global, freed, block) = (fake.global("dangling"), fake.untraced(32), fake.block("a", 16));
    fake.heap.freed.push(freed..freed + 32);
    fake.point(global, freed);
    fake.point(freed + 16, block);
    fake.point(FRAME - 512, block);
    assert_eq!(fake.report().scan.unreachable_bytes, Some(16));
    // Under sampling, the freed memory may be an unsampled block by now.
    fake.heap.mode = Mode::Sampled;
    assert_eq!(fake.report().scan.unreachable_bytes, Some(0));
}

#[test]
fn a_path_through_untraced_memory_is_inferred() {
    let mut fake = Fake::new();
    fake.heap.whole = false;
    let [other, cache] = ["other", "cache"].map(|name| fake.global(name));
    let [neighbour, header, table] = [32, 32, 8192].map(|size| fake.untraced(size));
    let (entry, stray) = (fake.block("insert", 64), fake.block("stray", 64));
    let unreferenced = fake.untraced(32);
    for (at, to) in
        [(other, neighbour), (cache, header), (header + 8, table), (table + 8000, entry)]
    {
        fake.point(at, to);
    }
    fake.point(FRAME, table + 7984);
    fake.point(unreferenced, stray);
    let process = fake.report();
    assert!(holder(&process, "insert").inferred);
    assert_eq!(holder(&process, "insert").root, "cache");
    assert_eq!(holder(&process, "stray").root_kind, RootKind::Untraced);
}

#[test]
fn a_weak_root_lets_go_of_what_it_alone_holds() {
    let mut fake = Fake::new();
    let (registry, current) = (fake.global("registry"), fake.global("current"));
    let head = subscribers(&mut fake, 3);
    fake.point(registry, head);
    fake.point(current, head + 16);
    fake.weak = vec!["registry".to_owned()];
    let process = fake.report();
    let body = site(&process, "make_body");
    assert_eq!((body.scan.unreachable_bytes, body.scan.lost_bytes()), (Some(192), 0));
    assert_eq!(detail(&process, "make_body").weakly_held_bytes, 192);
    assert_eq!(holder(&process, "make_body").root, "current");
}

#[test]
fn between_windows_a_block_without_pointers_may_only_have_been_freed() {
    let mut fake = Fake::new();
    (fake.heap.mode, fake.heap.whole) = (Mode::Windowed, false);
    let (stale, held) = (fake.block("stale", 32), fake.block("held", 32));
    fake.point(stale, held);
    let process = fake.report();
    assert_eq!(process.scan.unreachable_bytes, Some(0));
    let unconfirmed = ["stale", "held"].map(|id| detail(&process, id).unconfirmed_bytes);
    assert_eq!(unconfirmed, [32, 0]);
}

#[test]
fn the_rest_of_a_block_that_was_freed_unseen_still_holds_others() {
    let mut fake = Fake::new();
    (fake.heap.mode, fake.heap.whole) = (Mode::Windowed, false);
    let (stale, held) = (fake.block("stale", 256), fake.block("held", 32));
    fake.block("newer", 16);
    (fake.heap.blocks[2].address, fake.heap.blocks[2].born) = (stale + 16, 1);
    fake.point(stale + 128, held);
    assert_eq!(holder(&fake.report(), "held").root_kind, RootKind::Untraced);
}

#[test]
fn roots_past_those_listed_still_count() {
    let mut fake = Fake::new();
    for n in 0..40 {
        let (global, block) = (fake.global(&format!("g{n}")), fake.block("a", 16));
        fake.point(global, block);
    }
    let process = fake.report();
    let lines = crate::report::holders::site(&process, site(&process, "a"));
    assert_eq!(lines[3].trim(), "592 B more, held by 37 other roots");
}

#[test]
fn a_pointer_in_a_blocks_rounded_up_size_counts_if_the_program_knows_of_it() {
    let mut fake = Fake::new();
    let (global, array, item) = (fake.global("g"), fake.block("array", 40), fake.block("item", 8));
    fake.point(global, array);
    fake.point(array + 40, item);
    assert_eq!(fake.report().scan.unreachable_bytes, Some(8));
    fake.asks_sizes = true;
    assert_eq!(fake.report().scan.unreachable_bytes, Some(0));
}

#[test]
fn inspecting_shows_both_directions() {
    let mut fake = Fake::new();
    let (global, head) = (fake.global("subscribers"), subscribers(&mut fake, 2));
    fake.point(global, head);
    let seen = inspect::describe(&fake.survey(), head + 3).unwrap();
    assert_eq!((seen.address, seen.size, seen.retained_bytes), (head, 16, Some(224)));
    let links = seen.points_to.iter().chain(&seen.pointed_from);
    let links: Vec<_> = links.map(|link| (link.offset, &*link.origin.name)).collect();
    assert_eq!(links, [(0, "subscribe"), (8, "make_body"), (0, "subscribers")]);
    assert_eq!(inspect::describe(&fake.survey(), global), None);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_byte_is_either_held_or_lost(
        pointers in prop::collection::vec((0..24usize, 0..20usize, 0..64u64), 0..40),
    ) {
        let mut fake = Fake::new();
        let mut places: Vec<_> = (0..20).map(|n| fake.block(["a", "b", "c"][n % 3], 64)).collect();
        places.extend(["w", "x", "y", "z"].map(|name| fake.global(name)));
        let mut reached: Vec<_> = (0..24).map(|n| n >= 20).collect();
        let mut used = [0; 24];
        let fitting: Vec<_> = pointers.into_iter().filter(|&(from, to, offset)| {
            used[from] += 1;
            used[from] <= 8 && { fake.point(places[from] + used[from] * 8 - 8, places[to] + offset); true }
        }).collect();
        for _ in 0..20 {
            fitting.iter().for_each(|&(from, to, _)| reached[to] |= reached[from]);
        }
        let process = fake.report();
        let mut in_structures = 0;
        for (n, site) in process.sites.iter().enumerate() {
            let lost = (n..20).step_by(3).filter(|&block| !reached[block]).count() as u64 * 64;
            let held: u64 = site.scan.held_by.iter().flatten().map(|holder| holder.bytes).sum();
            prop_assert_eq!((site.scan.unreachable_bytes, held), (Some(lost), site.live_bytes - lost));
            in_structures += detail(&process, &site.id).lost.as_ref().map_or(0, |lost| lost.bytes);
        }
        prop_assert_eq!(process.scan.unreachable_bytes, Some(in_structures));
    }
}
