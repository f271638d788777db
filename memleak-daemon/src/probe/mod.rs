//! The kernel side, seen from here: loading, links, the ring, and the overhead governor.

mod bound;
mod calibrate;
mod clock;
mod features;
mod governor;
mod kernel;
mod lanes;
mod links;
mod load;
mod multi;
mod queue;
mod relay;
mod ring;
mod seccomp;
mod shared;

pub use calibrate::OWN_SLOT;
pub use clock::shares_the_kernels_pids;
pub use features::{Features, features};
pub use governor::{AIMED_COST, Change, Governor, Manner};
pub use kernel::{Edition, Kernel, LinkKind, Size};
pub use lanes::{LANES, Parallelism};
pub use links::{LEADERLESS, Links, Scope};
pub use load::missing_capabilities;
pub use queue::Queue;
pub use ring::{Record, Ring, Waiter};
pub use shared::{Missed, Tables};

/// `CLOCK_MONOTONIC` in nanoseconds, which is the kernel programs' clock.
pub fn now() -> u64 {
    let time = nix::time::clock_gettime(nix::time::ClockId::CLOCK_MONOTONIC);
    time.map_or(0, |time| std::time::Duration::from(time).as_nanos() as u64)
}
