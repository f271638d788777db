//! Tells, during a census, what lies at some given addresses.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{look::Look, pages::Pages, reader::Extent};

/// A block in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// Its type's id.
    pub kind: u64,
    /// The bytes from the watched address to its end.
    pub size: u64,
    pub footprint: u64,
    pub look: Look,
}

impl Sighting {
    /// A wrapper may keep this many bytes at the start of a block for itself.
    pub const LONGEST_PREFIX: u64 = 64;

    /// The sizes that any allocator may have rounded up to this one.
    pub fn requests(&self) -> RangeInclusive<u64> {
        (self.size - self.size / 4).saturating_sub(24)..=self.size
    }
}

pub struct Watch<'a> {
    /// Ascending.
    addresses: &'a [u64],
    /// The first of them that is not below the last extent.
    next: usize,
    last: u64,
    /// With the place of each one's address.
    pub sightings: Vec<(usize, Sighting)>,
}

impl<'a> Watch<'a> {
    pub fn new(addresses: &'a [u64]) -> Self {
        Self { addresses, next: 0, last: 0, sightings: Vec::new() }
    }

    /// Takes each used extent, with its type's id. It is quickest if they ascend.
    #[inline]
    pub fn pass(&mut self, pages: &mut Pages, extent: Extent, kind: u64) {
        let Extent { address, size, footprint, .. } = extent;
        if address < self.last || self.addresses.get(self.next).is_some_and(|&it| it < address) {
            self.next = self.addresses.partition_point(|&it| it < address);
        }
        self.last = address;
        let within = |it: &&u64| **it - address < size.min(Sighting::LONGEST_PREFIX + 1);
        for (place, &at) in (self.next..).zip(self.addresses[self.next..].iter().take_while(within))
        {
            let (size, mut bytes) = (size - (at - address), [0; Look::BYTES]);
            let bytes = &mut bytes[..size.min(Look::BYTES as u64) as usize];
            pages.read(at, bytes);
            self.sightings.push((place, Sighting { kind, size, footprint, look: Look::of(bytes) }));
        }
    }
}
