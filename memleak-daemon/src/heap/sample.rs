//! A bounded sample of a type's blocks. It is chosen by address, so a block that stays is in the
//! sample of every census.

use super::{pages::Pages, reader::Extent};

/// How much of a block goes into its fingerprint.
const PRINTED_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampled {
    pub address: u64,
    pub size: u64,
    pub footprint: u64,
    /// Of its first bytes. It tells a block from a later one at the same address.
    pub fingerprint: u32,
}

/// One block in `2^level`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub level: u32,
    pub blocks: Vec<Sampled>,
}

/// The highest level whose samples hold the block at this address. It must mix well, since blocks
/// lie at even steps.
#[inline]
pub fn rank(address: u64) -> u32 {
    mix(mix(address)).leading_zeros()
}

#[inline]
fn mix(word: u64) -> u64 {
    (word ^ word >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Sample {
    /// How many blocks each one stands for.
    pub fn weight(&self) -> f64 {
        f64::from(self.level).exp2()
    }

    #[inline]
    pub fn takes(&self, address: u64) -> bool {
        rank(address) >= self.level
    }

    pub fn add(&mut self, pages: &mut Pages, Extent { address, size, footprint, .. }: Extent) {
        let fingerprint = fingerprint(pages, address, size);
        self.blocks.push(Sampled { address, size, footprint, fingerprint });
    }

    pub fn absorb(&mut self, other: Self) {
        self.level = self.level.max(other.level);
        self.blocks.extend(other.blocks);
        self.blocks.retain(|block| rank(block.address) >= self.level);
    }

    /// Halves it until it has at most `most` blocks.
    pub fn thin(&mut self, most: usize) {
        while self.blocks.len() > most {
            self.level += 1;
            self.blocks.retain(|block| rank(block.address) >= self.level);
        }
    }
}

/// Pointers and low bytes are left out: a block's links, flags and counts of references change
/// while it lives.
fn fingerprint(pages: &mut Pages, address: u64, size: u64) -> u32 {
    let mut bytes = [0; PRINTED_BYTES];
    let bytes = &mut bytes[..size.min(PRINTED_BYTES as u64) as usize];
    pages.read(address, bytes);
    let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    let is_pointer =
        |word: u64| (1 << 16..1 << 57).contains(&word) && pages.mapping(word).is_some();
    let plain = words.map(|word| if is_pointer(word) { 0 } else { word >> 8 });
    (plain.fold(0, |print, word| mix(print ^ word)) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_at_even_steps_are_sampled_evenly() {
        for step in [8, 48, 208, 4096, 1 << 20] {
            let addresses = (0..200_000).map(|nth| 0x7f3a_0000_0010 + nth * step);
            let taken = addresses.filter(|&address| rank(address) >= 6).count();
            assert!(taken.abs_diff(200_000 / 64) < 220, "{taken} at steps of {step}");
        }
    }
}
