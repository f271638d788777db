//! What simulated programs do with their heaps.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::heap::fixture::MockHeap;

/// Runs the program on to a time, by a step of so many seconds.
pub type Workload = Box<dyn FnMut(&mut MockHeap, &mut Rng, f64, f64)>;

pub const CLASS: Option<&str> = Some("Session");
pub const SIZE: u64 = 208;

fn poisson(rng: &mut Rng, mean: f64) -> usize {
    let mut time = 0.0;
    (0..).take_while(|_| (time -= (1.0 - rng.f64()).ln(), time < mean).1).count()
}

/// Small sizes are the commoner.
fn any_size(rng: &mut Rng, largest: u64) -> u64 {
    16 + 16 * (rng.f64().powi(2) * (largest / 16) as f64) as u64
}

pub fn all(mut parts: Vec<Workload>) -> Workload {
    Box::new(move |heap, rng, now, step| parts.iter_mut().for_each(|it| it(heap, rng, now, step)))
}

/// Holds as many blocks of the class as `count` says for each time, and frees the newest first.
pub fn following(mut count: impl FnMut(&mut Rng, f64) -> f64 + 'static) -> Workload {
    let mut held = Vec::new();
    Box::new(move |heap, rng, now, _| {
        let count = count(rng, now).max(0.0) as usize;
        held.drain(count.min(held.len())..).for_each(|block| heap.release(block));
        held.resize_with(count, || heap.allocate(CLASS, SIZE));
    })
}

pub fn leak(rate: f64) -> Workload {
    following(move |_, now| rate * now)
}

/// At random moments, and of any size up to `largest`.
pub fn scattered_leak(rate: f64, largest: u64) -> Workload {
    Box::new(move |heap, rng, _, step| {
        (0..poisson(rng, rate * step))
            .for_each(|_| _ = heap.allocate(None, any_size(rng, largest)));
    })
}

/// Requests in flight: any number up to `most`, none of which lasts to the next census.
pub fn in_flight(most: usize) -> Workload {
    let mut held = Vec::new();
    Box::new(move |heap, rng, _, _| {
        held.drain(..).for_each(|block| heap.release(block));
        for _ in 0..rng.usize(..=most) {
            held.extend([heap.allocate(CLASS, SIZE), heap.allocate(None, any_size(rng, 4000))]);
        }
    })
}

/// Blocks of the class that come at random and live for about `life` seconds, `mean` at a time.
pub fn population(mean: f64, life: f64) -> Workload {
    let mut held = Vec::new();
    Box::new(move |heap, rng, now, step| {
        let dying = 1.0 - (-step / life).exp();
        held.extract_if(.., |_| rng.f64() < dying).for_each(|block| heap.release(block));
        let born = poisson(rng, if now == 0.0 { mean } else { mean * dying });
        held.extend((0..born).map(|_| heap.allocate(CLASS, SIZE)));
    })
}

/// A full cache that replaces entries at random. The first are up to `largest.0` bytes, and the
/// later up to `largest.1`, with as many evicted as keeps its bytes the same.
pub fn cache(entries: usize, replaced: f64, largest: (u64, u64)) -> Workload {
    let (mut held, mut over) = (Vec::new(), 0);
    Box::new(move |heap, rng, now, step| {
        let count = if now == 0.0 { entries } else { poisson(rng, replaced * step) };
        for _ in 0..count {
            let size = any_size(rng, if now == 0.0 { largest.0 } else { largest.1 });
            over += if now == 0.0 { 0 } else { size as i64 };
            // With no change of sizes, it is bounded by its count, and its bytes wander.
            let mut evict = now > 0.0 && (largest.0 == largest.1 || over > 0);
            while evict {
                let (block, size): (usize, u64) = held.swap_remove(rng.usize(..held.len()));
                heap.release(block);
                over -= size as i64;
                evict = largest.0 != largest.1 && over > 0;
            }
            held.push((heap.allocate(None, size), size));
        }
    })
}

/// Keeps each block for `life` seconds.
pub fn expiring(rate: f64, life: f64) -> Workload {
    let mut held = VecDeque::new();
    Box::new(move |heap, rng, now, step| {
        while let Some((_, block)) = held.pop_front_if(|entry: &mut (f64, _)| entry.0 < now - life)
        {
            heap.release(block);
        }
        held.extend((0..poisson(rng, rate * step)).map(|_| (now, heap.allocate(CLASS, SIZE))));
    })
}

/// A vector that has been added to at `rate` bytes a second since `age` seconds before the start.
pub fn vector(rate: f64, age: f64, factor: f64) -> Workload {
    let (mut capacity, mut block) = (1024.0, None);
    Box::new(move |heap, _, now, _| {
        while capacity < rate * (now + age) {
            capacity *= factor;
            block.replace(heap.allocate(None, capacity as u64)).inspect(|&old| heap.release(old));
        }
    })
}
