//! The sampler, which the kernel programs and the simulation share.

/// Takes a block with probability `size / interval`, or always if it is no smaller than that.
/// `random` is called only when it is needed.
#[inline(always)]
pub fn is_sampled(size: u64, interval: u64, random: impl FnOnce() -> u32) -> bool {
    size >= interval || (u64::from(random()) * interval) >> 32 < size.max(1)
}

/// How many blocks one that was taken stands for.
pub fn sample_weight(size: u64, interval: u64) -> f64 {
    (interval as f64 / size.max(1) as f64).max(1.0)
}
