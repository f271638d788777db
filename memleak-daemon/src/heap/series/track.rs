//! One type's course through the censuses.

/// A block is settled once this many censuses in a row have found it.
pub const SETTLED: u8 = 3;

/// What a type held at one point: one census or, further back, the mean of several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Level {
    pub bytes: f64,
    pub objects: f64,
    /// The most bytes that any of those censuses found.
    pub peak: f64,
    /// The bytes in settled blocks, which leaves out the noise of work in flight. Estimated.
    pub settled: f64,
    /// The bytes in blocks that the first census found. Estimated.
    pub original: f64,
}

impl Level {
    /// Adds `other`, times `sign`.
    pub(super) fn add(&mut self, other: &Self, sign: f64) {
        self.bytes += sign * other.bytes;
        self.objects += sign * other.objects;
        // Peaks need not coincide, so they don't add up.
        self.peak += sign * other.bytes;
        self.settled += sign * other.settled;
        self.original += sign * other.original;
    }

    /// The mean of the two, in which this one has `weight`.
    pub(super) fn merged(self, later: Self, weight: f64) -> Self {
        let mean = |early: f64, late: f64| late + weight * (early - late);
        Self {
            bytes: mean(self.bytes, later.bytes),
            objects: mean(self.objects, later.objects),
            peak: self.peak.max(later.peak),
            settled: mean(self.settled, later.settled),
            original: mean(self.original, later.original),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Track {
    /// Whether it is a class, and not just a size.
    pub named: bool,
    /// Whether it lies in a runtime's collected heap.
    pub collected: bool,
    /// One for each point of the series.
    pub levels: Vec<Level>,
    /// The bytes live now, by the point at which they were first found. Estimated.
    pub survivors: Vec<f64>,
    /// The bytes that each sampled block stands for, or zero if every block was followed.
    pub grain: f64,
}

impl Track {
    /// Adds `other`, times `sign`.
    pub fn add(&mut self, other: &Self, sign: f64) {
        self.levels.resize(other.levels.len(), Level::default());
        self.survivors.resize(other.survivors.len(), 0.0);
        self.levels.iter_mut().zip(&other.levels).for_each(|(sum, part)| sum.add(part, sign));
        self.survivors.iter_mut().zip(&other.survivors).for_each(|(sum, part)| *sum += sign * part);
        self.grain = self.grain.max(other.grain);
    }

    pub fn last(&self) -> Level {
        self.levels.last().copied().unwrap_or_default()
    }
}
