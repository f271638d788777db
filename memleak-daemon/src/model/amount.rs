//! The quantities that the ledger hands to the trend and the scan.

use std::ops::{AddAssign, Neg, SubAssign};

/// Nanoseconds since the trace began.
pub type Nanos = u64;

pub const SECOND: Nanos = 1_000_000_000;

/// A site's place in its process's table. Sites are numbered from zero and never removed.
pub type SiteIndex = u32;

/// Weighted totals. With every allocation recorded they are whole numbers, and exact.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub bytes: f64,
    pub objects: f64,
    /// The recorded blocks behind the other two. Zero when a mapping only changes in size.
    pub samples: i64,
}

impl Amount {
    /// One recorded block that stands for `weight` blocks.
    pub fn block(size: u64, weight: f64) -> Self {
        Self { bytes: size as f64 * weight, objects: weight, samples: 1 }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.objects += other.objects;
        self.samples += other.samples;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        self.bytes -= other.bytes;
        self.objects -= other.objects;
        self.samples -= other.samples;
    }
}

impl Neg for Amount {
    type Output = Self;

    fn neg(self) -> Self {
        Self { bytes: -self.bytes, objects: -self.objects, samples: -self.samples }
    }
}
