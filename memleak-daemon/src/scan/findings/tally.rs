//! Sums blocks, and picks the heaviest sums.

use std::ops::AddAssign;

use crate::scan::Block;

/// Blocks, scaled up by their sampling weights.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub bytes: f64,
    pub objects: f64,
}

impl Tally {
    pub fn of(block: &Block) -> Self {
        let objects = f64::from(block.weight);
        Self { bytes: block.size as f64 * objects, objects }
    }

    /// The bytes and the objects.
    pub fn rounded(self) -> (u64, u64) {
        (self.bytes.round() as u64, self.objects.round() as u64)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.objects += other.objects;
    }
}

/// The `most` heaviest entries, descending. Ties go by key, so that reports are repeatable.
pub fn top<K: Ord, V>(
    entries: impl IntoIterator<Item = (K, V)>,
    most: usize,
    weight: impl Fn(&V) -> f64,
) -> Vec<(K, V)> {
    let order =
        |a: &(K, V), b: &(K, V)| weight(&b.1).total_cmp(&weight(&a.1)).then_with(|| a.0.cmp(&b.0));
    let mut entries: Vec<_> = entries.into_iter().collect();
    if most < entries.len() {
        entries.select_nth_unstable_by(most, order);
        entries.truncate(most);
    }
    entries.sort_unstable_by(order);
    entries
}
