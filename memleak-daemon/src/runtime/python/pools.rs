//! pymalloc, which cuts blocks of up to 512 bytes from pools, and pools from mappings of its own.

use crate::{
    arch::PAGE,
    heap::{
        pages::Pages,
        reader::{Data, Extent, NotUnderstood, Reader, Sink, State, Walked},
        words,
    },
    target::Family,
};

/// The size of a pool up to 3.9, and since. An arena has room for this many.
const POOL_SIZES: [u64; 2] = [4 << 10, 16 << 10];
const POOLS: u64 = 64;
const POOL_HEADER: u64 = 48;
const GRAIN: u64 = 16;
const LARGEST_BLOCK: u64 = 512;
/// The array of arenas has records of this size. It begins with so many, and doubles.
const RECORD: u64 = 48;
const FIRST_RECORDS: u64 = 16;
const MOST_RECORDS: u64 = 1 << 20;
/// How often a pool is read, if its count and its free list disagree.
const TRIES: usize = 12;

#[derive(Clone, Copy)]
struct Arena {
    index: u64,
    start: u64,
    /// Its first pool, and the first that it has never used.
    first: u64,
    fresh: u64,
}

enum Record {
    InUse(Arena),
    /// With whether it ends the list of such records.
    Spare(bool),
    Odd,
}

struct Pools {
    /// The variables that pointed to the array. One of them always does.
    slots: Vec<u64>,
    pool: u64,
}

pub fn find(pages: &mut Pages, data: &[Data]) -> Result<Option<Box<dyn Reader>>, NotUnderstood> {
    let sizes = POOL_SIZES.map(|pool| Pools { slots: Vec::new(), pool });
    for Data { span, .. } in data {
        let leads = |pages: &mut Pages, _, word| sizes.iter().any(|it| it.is_array(pages, word));
        let found = words::pointers(pages, span.clone(), leads);
        let Some(&(_, array)) = found.first() else { continue };
        let slots = found.iter().filter(|it| it.1 == array).map(|it| it.0).collect();
        let pool = sizes.iter().find(|it| it.is_array(pages, array)).map(|it| it.pool);
        return Ok(pool.map(|pool| Box::new(Pools { slots, pool }) as _));
    }
    Ok(None)
}

impl Pools {
    fn record(&self, pages: &mut Pages, array: u64, index: u64) -> Record {
        let at = array.wrapping_add(index * RECORD);
        let mut word = |offset| pages.word(at.wrapping_add(offset));
        let (Some(start), Some(fresh), Some(counts), Some(next)) =
            (word(0), word(8), word(16), word(32))
        else {
            return Record::Odd;
        };
        if start == 0 {
            let step = next.wrapping_sub(array);
            let is_linked = step < MOST_RECORDS * RECORD && step.is_multiple_of(RECORD);
            return if next == 0 || is_linked { Record::Spare(next == 0) } else { Record::Odd };
        }
        let Some(first) = start.checked_next_multiple_of(self.pool).filter(|it| it >> 56 == 0)
        else {
            return Record::Odd;
        };
        let pools = POOLS - u64::from(first != start);
        let fits = (first..=first + pools * self.pool).contains(&fresh)
            && fresh.is_multiple_of(self.pool)
            && start.is_multiple_of(PAGE);
        match fits && counts >> 32 == pools && counts as u32 as u64 <= pools {
            true => Record::InUse(Arena { index, start, first, fresh }),
            false => Record::Odd,
        }
    }

    /// Whether it begins with records, one of which has a pool that knows it by its place.
    fn is_array(&self, pages: &mut Pages, array: u64) -> bool {
        for index in 0..FIRST_RECORDS {
            match self.record(pages, array, index) {
                Record::InUse(arena)
                    if Header::read(pages, arena.first, self.pool, index).is_some() =>
                {
                    return true;
                }
                Record::Odd => break,
                _ => {}
            }
        }
        false
    }

    /// By address, with how many records could not be read. Nothing says how long the array is,
    /// so it ends before the first doubling that is not made of records.
    fn arenas(&self, pages: &mut Pages, array: u64) -> (Vec<Arena>, u64) {
        let (mut arenas, mut unread, mut places) = (Vec::new(), 0, 0..FIRST_RECORDS);
        while places.end <= MOST_RECORDS {
            let (before, mut odd, mut ends) = (arenas.len(), 0, 0);
            let is_whole = places.clone().all(|index| {
                match self.record(pages, array, index) {
                    Record::InUse(arena) => arenas.push(arena),
                    Record::Spare(is_last) => ends += u64::from(is_last),
                    Record::Odd => odd += 1,
                }
                // One may be changing.
                odd <= 1 && ends <= 2
            });
            if !is_whole {
                arenas.truncate(before);
                break;
            }
            (unread, places) = (unread + odd, places.end..2 * places.end);
        }
        arenas.sort_by_key(|arena| arena.start);
        arenas.dedup_by(|next, kept| next.start < kept.start + POOLS * self.pool);
        (arenas, unread)
    }

    /// Returns whether it could be read.
    fn walk_pool(&self, pages: &mut Pages, pool: u64, arena: u64, sink: Sink) -> bool {
        let mut free = [false; (POOL_SIZES[1] / GRAIN) as usize];
        let read = (0..TRIES).find_map(|tried| {
            if tried > 0 {
                pages.forget(pool..pool + self.pool);
            }
            let header = Header::read(pages, pool, self.pool, arena)?;
            header.find_free(pages, pool, &mut free).then_some(header)
        });
        let Some(Header { size, carved, .. }) = read else { return false };
        let mut address = pool + POOL_HEADER;
        for run in free[..carved as usize].chunk_by(|a, b| *a && *b) {
            let size = size * run.len() as u64;
            let state = if run[0] { State::Vacant } else { State::Used };
            sink(pages, Extent { address, size, footprint: size, state });
            address += size;
        }
        vacancy(pages, address, pool + self.pool, sink);
        true
    }
}

fn vacancy(pages: &mut Pages, address: u64, end: u64, sink: Sink) {
    if let size @ 1.. = end - address {
        // Only an arena with no block in use goes back to the kernel.
        sink(pages, Extent { address, size, footprint: size, state: State::Vacant });
    }
}

struct Header {
    used: u64,
    first_free: u64,
    size: u64,
    /// How many blocks it has ever handed out, or put on its list.
    carved: u64,
}

impl Header {
    fn read(pages: &mut Pages, pool: u64, length: u64, arena: u64) -> Option<Self> {
        let bytes: [u8; POOL_HEADER as usize] = pages.array(pool)?;
        let half = |nth: usize| u64::from(u32::from_le_bytes(bytes.as_chunks().0[nth]));
        let (used, size, next) = (half(0), (half(9) + 1) * GRAIN, half(10));
        let agrees = half(8) == arena && size <= LARGEST_BLOCK && half(11) + size == length;
        let carved = next.checked_sub(POOL_HEADER).filter(|it| it.is_multiple_of(size))? / size;
        let (first_free, carved) = (half(2) | half(3) << 32, if used == 0 { 0 } else { carved });
        (agrees && next <= length).then_some(Self { used, first_free, size, carved })
    }

    /// Returns whether the list is whole, and leaves as many blocks as the header counts.
    fn find_free(&self, pages: &mut Pages, pool: u64, free: &mut [bool]) -> bool {
        let free = &mut free[..self.carved as usize];
        free.fill(false);
        let (mut link, mut left) = (self.first_free, self.carved);
        while link != 0 && self.used > 0 {
            let offset = link.wrapping_sub(pool + POOL_HEADER);
            let place = free.get_mut((offset / self.size) as usize);
            match (place, pages.word(link)) {
                (Some(place @ false), Some(next)) if offset.is_multiple_of(self.size) => {
                    (*place, link, left) = (true, next, left - 1);
                }
                _ => return false,
            }
        }
        // The count and the list don't change at the same instant.
        left.abs_diff(self.used) <= 1
    }
}

impl Reader for Pools {
    fn family(&self) -> Family {
        Family::Pymalloc
    }

    fn walk(&mut self, pages: &mut Pages, sink: Sink) -> Result<Walked, NotUnderstood> {
        let mut found = self.slots.iter().filter_map(|&slot| {
            let array = pages.word(slot).filter(|&array| self.is_array(pages, array))?;
            Some(self.arenas(pages, array)).filter(|(arenas, _)| !arenas.is_empty())
        });
        let (arenas, unread) =
            found.next().ok_or(NotUnderstood("pymalloc's arenas could not be listed".into()))?;
        let mut walked = Walked { unread_bytes: unread * POOLS * self.pool, ..Walked::default() };
        for Arena { index, start, first, fresh } in arenas {
            let end = start + POOLS * self.pool;
            pages.renew(start..start);
            for pool in (first..fresh).step_by(self.pool as usize) {
                walked.unread_bytes +=
                    self.pool * u64::from(!self.walk_pool(pages, pool, index, sink));
            }
            vacancy(pages, fresh, end, sink);
            walked.territory.push(start..end);
        }
        Ok(walked)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::target::space::Bytes;

    const DATA: u64 = 0x10_0000;
    const ARRAY: u64 = 0x20_0000;
    const ARENA: u64 = 0x40_0000;
    const POOL: u64 = POOL_SIZES[1];

    /// One pool of 48-byte blocks, of which five are carved and the second and fourth are free.
    fn heap() -> Bytes {
        let mut space = Bytes::new("100000-600000 rw-p 00000000 00:00 0");
        space.write(DATA + 64, &[ARRAY]);
        space.write(ARRAY, &[ARENA, ARENA + POOL, POOLS << 32 | 63, 0, 0, 0]);
        for index in 1..FIRST_RECORDS - 1 {
            space.write(ARRAY + index * RECORD + 32, &[ARRAY + (index + 1) * RECORD]);
        }
        let block = |nth: u64| ARENA + POOL_HEADER + 48 * nth;
        let offsets = (POOL - 48) << 32 | (block(5) - ARENA);
        space.write(ARENA, &[3, block(3), 0, 0, 2 << 32, offsets]);
        space.write(block(3), &[block(1)]);
        space
    }

    fn walk(space: &Bytes) -> Option<(Vec<Extent>, Walked)> {
        let (mut pages, mut extents) = (Pages::new(space).unwrap(), Vec::new());
        let data = [Data { name: "python".into(), span: DATA..DATA + PAGE }];
        let mut reader = find(&mut pages, &data).ok()??;
        let walked = reader.walk(&mut pages, &mut |_, extent| extents.push(extent)).ok()?;
        Some((extents, walked))
    }

    #[test]
    fn the_blocks_in_use_are_those_carved_and_not_on_the_list() {
        let (extents, walked) = walk(&heap()).unwrap();
        let used = extents.iter().filter(|it| it.state == State::Used);
        let used: Vec<_> = used.map(|it| (it.address - ARENA, it.size)).collect();
        assert_eq!((used, walked.unread_bytes), (vec![(48, 48), (144, 48), (240, 48)], 0));
    }

    #[test]
    fn a_list_that_runs_in_a_circle_leaves_its_pool_unread() {
        let mut space = heap();
        space.write(ARENA + POOL_HEADER + 48, &[ARENA + POOL_HEADER + 48]);
        assert_eq!(walk(&space).unwrap().1.unread_bytes, POOL);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_damage_gives_disjoint_extents(
            damage in prop::collection::vec(
                (prop_oneof![Just(ARRAY), Just(ARENA)], 0..40u64, prop_oneof![0..1u64 << 23, any::<u64>()]),
                1..4,
            ),
        ) {
            let mut space = heap();
            damage.iter().for_each(|&(base, nth, word)| space.write(base + 8 * nth, &[word]));
            let (extents, _) = walk(&space).unwrap_or_default();
            prop_assert!(extents.windows(2).all(|it| it[0].address + it[0].size <= it[1].address));
        }
    }
}
