//! Estimates what one stack has live, from its samples in the heap profile.

/// So many ever larger blocks, each made once, are one slice that has moved.
const MOVES: usize = 3;
/// The size of Go's address space.
const LARGEST_HEAP: f64 = (1u64 << 48) as f64;

/// The samples of one size. Each pair is how many were made, and how many freed.
#[derive(Clone, Copy)]
pub struct Bucket {
    pub size: u64,
    /// Up to the last whole collection, and since.
    pub judged: (f64, f64),
    pub recent: (f64, f64),
}

/// The bytes and the objects. `buckets` are newest first, and `rate` is the mean bytes between samples.
pub fn estimate(buckets: &[Bucket], rate: u64) -> (f64, f64) {
    let is_single = |it: &Bucket| it.judged.0 + it.recent.0 == 1.0;
    let shrinks = |pair: &&[Bucket]| pair[0].size > pair[1].size && pair.iter().all(is_single);
    // The move of a large slice sets off a collection, which finds both of its arrays alive.
    if let Some(last) = buckets.first().filter(|it| it.size > rate)
        && buckets.windows(2).take_while(shrinks).count() + 1 >= MOVES
    {
        let others = sample(buckets.iter().skip_while(|it| is_single(it)), rate);
        let lives = f64::from(last.judged.1 + last.recent.1 == 0.0);
        return (others.0 + lives * last.size as f64, others.1 + lives);
    }
    sample(buckets.iter(), rate)
}

/// Whether one heap could hold all these estimates. Those from damaged counts would overflow any sum.
pub fn is_possible(estimates: impl Iterator<Item = (f64, f64)>) -> bool {
    estimates.map(|(bytes, objects)| bytes + objects).sum::<f64>() < LARGEST_HEAP
}

/// Collections may be minutes apart, so the share that has survived so far is taken to hold for the
/// recent samples too.
fn sample<'a>(buckets: impl Iterator<Item = &'a Bucket>, rate: u64) -> (f64, f64) {
    let (mut judged, mut recent, mut bytes, mut objects) = (0.0, 0.0, 0.0, 0.0);
    for bucket in buckets {
        let (weight, live) =
            (weight(bucket.size, rate), (bucket.judged.0 - bucket.judged.1).max(0.0));
        let each = weight * bucket.size as f64;
        (judged, recent) = (judged + bucket.judged.0 * each, recent + bucket.recent.0 * each);
        (bytes, objects) = (bytes + live * each, objects + live * weight);
    }
    let scale = 1.0 + recent / f64::max(judged, 1.0);
    (bytes * scale, objects * scale)
}

/// How many objects of a size each sample stands for.
fn weight(size: u64, rate: u64) -> f64 {
    if rate == 1 || size == 0 { 1.0 } else { -1.0 / (-(size as f64) / rate as f64).exp_m1() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: u64 = 512 << 10;

    #[test]
    fn recent_samples_count_as_far_as_earlier_ones_survived() {
        let samples = |freed| {
            let bucket = Bucket { size: 64, judged: (100.0, freed), recent: (50.0, 0.0) };
            (estimate(&[bucket], RATE).0 / RATE as f64).round()
        };
        assert_eq!([0.0, 80.0, 100.0].map(samples), [150.0, 30.0, 0.0]);
    }

    #[test]
    fn a_damaged_count_or_rate_is_noticed() {
        let possible = |size, made: u64, rate| {
            let bucket = Bucket { size, judged: (made as f64, 0.0), recent: (0.0, 0.0) };
            is_possible([estimate(&[bucket], rate)].into_iter())
        };
        assert!(possible(64, 1 << 20, RATE));
        assert!(!possible(64, u64::MAX, RATE) && !possible(0, u64::MAX, RATE));
        assert!(!possible(64, 1, u64::MAX));
    }

    #[test]
    fn a_slice_that_has_moved_is_its_last_array_until_that_is_freed() {
        let once =
            |mib: u64, freed| Bucket { size: mib << 20, judged: (1.0, freed), recent: (0.0, 0.0) };
        let live = |freed| estimate(&[once(25, freed), once(20, 0.0), once(16, 1.0)], RATE);
        assert_eq!([0.0, 1.0].map(live), [(f64::from(25 << 20), 1.0), (0.0, 0.0)]);
    }
}
