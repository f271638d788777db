//! The ledger against naive models.

use std::collections::BTreeMap;

use super::*;

const PAGE: u64 = 4096;

fn live_bytes(totals: &mut Totals) -> [f64; 3] {
    [0, 1, 2].map(|site| totals.site(site).live.bytes)
}

#[test]
fn blocks_agree_with_a_plain_map() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut blocks, mut totals, mut model) =
        (Blocks::default(), Totals::default(), BTreeMap::new());
    for step in 0..200_000 {
        let address = random.u64(..8000) * 8;
        match random.u8(..5) {
            0 => {
                let block = Block {
                    size: random.u64(..999),
                    born: step,
                    site: random.u32(..3),
                    weight: 1.0,
                };
                assert_eq!(
                    blocks.allocate(address, block, &mut totals),
                    model.insert(address, block)
                );
            }
            1 => {
                blocks.resize(7, address, &mut totals);
                blocks.restore(7, address, &mut totals);
            }
            _ => assert_eq!(blocks.free(address, &mut totals), model.remove(&address)),
        }
    }
    let sum = |site| model.values().filter(|b| b.site == site).map(|b| b.size as f64).sum::<f64>();
    assert_eq!(live_bytes(&mut totals), [0, 1, 2].map(sum));
    assert_eq!((blocks.count(), blocks.iter().count()), (model.len(), model.len()));
}

#[test]
fn a_failed_realloc_inside_another_restores_the_block_once() {
    let (mut blocks, mut totals) = (Blocks::default(), Totals::default());
    blocks.allocate(16, Block { size: 5, born: 0, site: 0, weight: 1.0 }, &mut totals);
    blocks.resize(7, 16, &mut totals);
    blocks.resize(7, 16, &mut totals);
    blocks.restore(7, 16, &mut totals);
    blocks.restore(7, 16, &mut totals);
    assert_eq!((blocks.count(), totals.site(0).live), (1, Amount::block(5, 1.0)));
}

#[test]
fn thinning_keeps_the_total_and_a_tenth_of_the_blocks() {
    let (mut blocks, mut totals) = (Blocks::default(), Totals::default());
    for n in 0..100_000 {
        blocks.allocate(n * 16, Block { size: 10, born: 0, site: 0, weight: 1.0 }, &mut totals);
    }
    blocks.thin(|_| 10.0, &mut fastrand::Rng::with_seed(2), &mut totals);
    assert!((9_700..10_300).contains(&blocks.count()));
    assert_eq!(
        totals.site(0).live,
        Amount {
            bytes: 100.0 * blocks.count() as f64,
            objects: 10.0 * blocks.count() as f64,
            samples: blocks.count() as i64
        }
    );
    assert_eq!(totals.site(0).allocated.bytes, 1e6);
}

#[test]
fn ranges_agree_with_a_table_of_pages() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut ranges, mut totals, mut model) = (Ranges::default(), Totals::default(), [None; 80]);
    for now in 0..20_000 {
        let (first, count) = (random.usize(..64), random.usize(1..16));
        let range = Ranges::pages(first as u64 * PAGE, count as u64 * PAGE - random.u64(..PAGE));
        let (pages, site, usable) =
            (&mut model[first..first + count], random.u32(..3), random.bool());
        match random.u8(..6) {
            0 | 1 => {
                ranges.map(
                    Piece { start: range.start, end: range.end, site, born: now, usable },
                    &mut totals,
                );
                pages.fill(Some((site, usable)));
            }
            2 => {
                ranges.unmap(range, &mut totals);
                pages.fill(None);
            }
            3 => {
                ranges.protect(range, usable, now, &mut totals);
                pages.iter_mut().flatten().for_each(|page| page.1 = usable);
            }
            4 => {
                let before = ranges.count();
                ranges.begin_move(7, range, &mut totals);
                ranges.restore(7, &mut totals);
                assert!(ranges.count() <= before);
            }
            _ => {
                ranges.keep_within(&[0..range.start, range.end..u64::MAX], now, &mut totals);
                pages.fill(None);
            }
        }
        let bytes = |site, usable| {
            model.iter().filter(|&&page| page == Some((site, usable))).count() as f64 * 4096.0
        };
        assert_eq!(live_bytes(&mut totals), [0, 1, 2].map(|site| bytes(site, true)));
        assert_eq!(
            [0, 1, 2].map(|site| totals.site(site).reserved_bytes as f64),
            [0, 1, 2].map(|site| bytes(site, false))
        );
        let objects: f64 = totals.0.iter().map(|site| site.live.objects).sum();
        assert_eq!(objects, ranges.iter().filter(|piece| piece.usable).count() as f64);
    }
}
