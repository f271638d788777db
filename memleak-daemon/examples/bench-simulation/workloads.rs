//! Models of what one site does over 40 intervals. Time is counted in intervals.

use fastrand::Rng;

pub const LENGTH: f64 = 40.0;
const NEVER: f64 = f64::INFINITY;

pub struct Block {
    pub born: f64,
    pub dies: f64,
    pub size: u64,
}

/// One history in the making.
pub struct Load {
    pub rng: Rng,
    pub blocks: Vec<Block>,
    /// Whether they are mappings, and not from the heap.
    pub mapped: bool,
    /// The bytes that it really leaks in an interval, once it has begun to.
    pub rate: f64,
    /// How busy the program is in each interval; the mean is about one.
    busy: Vec<f64>,
    size: f64,
    /// Sizes lie within this factor of `size`.
    spread: f64,
}

pub struct Workload {
    pub name: &'static str,
    pub leaks: bool,
    pub run: fn(&mut Load),
}

const fn leak(name: &'static str, run: fn(&mut Load)) -> Workload {
    Workload { name, leaks: true, run }
}

const fn sound(name: &'static str, run: fn(&mut Load)) -> Workload {
    Workload { name, leaks: false, run }
}

pub const WORKLOADS: [Workload; 18] = [
    leak("steady", |load| load.keep(0.0, LENGTH, (10.0, 200.0))),
    leak("trickle", |load| load.keep(0.0, LENGTH, (1.0, 5.0))),
    leak("periodic bursts", bursts),
    leak("one call in a hundred", |load| {
        let (rate, life) = (load.scale(200.0, 600.0), load.scale(0.01, 3.0));
        load.arrive(0.0, LENGTH, rate, |rng, at| {
            if rng.u32(..100) == 0 { NEVER } else { at + wait(rng, life) }
        });
        load.rate = load.kept_since(0) / LENGTH;
    }),
    leak("growing buffer", buffer),
    leak("mappings", |load| {
        (load.size, load.spread) = (4096.0 * load.scale(1.0, 64.0).round(), 1.0);
        load.mapped = true;
        load.keep(0.0, LENGTH, (1.0, 10.0));
    }),
    leak("starts late", |load| {
        let start = load.between(10.0, 30.0);
        load.keep(start, LENGTH, (5.0, 200.0));
    }),
    leak("after a warm-up", |load| {
        let end = load.between(1.0, 12.0);
        load.keep(0.0, end, (100.0, 400.0));
        load.keep(0.0, LENGTH, (5.0, 50.0));
    }),
    leak("beneath a batch", |load| {
        batch(load);
        load.keep(0.0, LENGTH, (5.0, 20.0));
    }),
    sound("warm-up that ends", |load| {
        let end = load.between(2.0, 30.0);
        load.keep(0.0, end, (2.0, 200.0));
    }),
    sound("cache, oldest evicted", |load| cache(load, |_, nth, slots| nth % slots)),
    sound("cache, any evicted", |load| {
        cache(load, |rng, nth, slots| if nth < slots { nth } else { rng.usize(..slots) })
    }),
    sound("keys rewritten", |load| {
        let (rate, turn) = (load.scale(20.0, 300.0), load.between(1.0, 12.0));
        replace(load, rate, turn, |rng, _, slots| rng.usize(..slots));
    }),
    sound("batch freed periodically", batch),
    sound("requests", |load| {
        let (rate, life) = (load.scale(1.0, 300.0), load.scale(0.01, 5.0));
        load.arrive(0.0, LENGTH, rate, |rng, at| at + wait(rng, life));
    }),
    sound("requests, a few very slow", |load| {
        let (rate, life) = (load.scale(10.0, 300.0), load.scale(0.01, 0.5));
        load.arrive(0.0, LENGTH, rate, |rng, at| at + life * (1.0 - rng.f64()).powf(-1.0 / 1.5));
    }),
    sound("one late large block", |load| {
        let (born, size) = (load.between(20.0, LENGTH), load.size * load.scale(100.0, 10_000.0));
        load.blocks.push(Block { born, dies: NEVER, size: size as u64 });
    }),
    sound("pool at its high-water mark", |load| {
        let (demand, mut held) = (load.scale(10.0, 1000.0), 0);
        for at in 0..LENGTH as usize {
            let wanted = (demand * load.busy[at] + load.between(0.0, demand.sqrt())) as usize;
            (held..wanted).for_each(|_| load.push(at as f64 + 0.5, NEVER));
            held = held.max(wanted);
        }
    }),
];

/// An exponentially distributed time.
fn wait(rng: &mut Rng, mean: f64) -> f64 {
    -mean * (1.0 - rng.f64()).ln()
}

impl Load {
    pub fn new(seed: u64) -> Self {
        let mut load = Self {
            rng: Rng::with_seed(seed),
            blocks: Vec::new(),
            mapped: false,
            rate: 0.0,
            busy: Vec::new(),
            size: 0.0,
            spread: 1.0,
        };
        load.size = load.scale(16.0, 16_384.0);
        load.spread = if load.rng.bool() { 1.0 } else { load.between(1.0, 4.0) };
        let noise = load.between(0.0, 0.6);
        load.busy = (0..=LENGTH as usize).map(|_| 1.0 + load.between(-noise, noise)).collect();
        // Now and then the program is starved for a whole interval.
        if load.rng.u32(..4) == 0 {
            load.busy[load.rng.usize(..LENGTH as usize)] = 0.02;
        }
        load
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.rng.f64()
    }

    /// Evenly over the orders of magnitude.
    pub fn scale(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    fn push(&mut self, born: f64, dies: f64) {
        let size = self.size * self.scale(1.0 / self.spread, self.spread);
        self.blocks.push(Block { born, dies, size: size.round() as u64 });
    }

    /// Allocates at random times, at `rate` an interval when normally busy.
    fn arrive(
        &mut self,
        from: f64,
        to: f64,
        rate: f64,
        mut dies: impl FnMut(&mut Rng, f64) -> f64,
    ) {
        let mut at = from + wait(&mut self.rng, 0.5 / rate);
        while at < to.min(LENGTH) {
            if 2.0 * self.rng.f64() < self.busy[at as usize] {
                let dies = dies(&mut self.rng, at);
                self.push(at, dies);
            }
            at += wait(&mut self.rng, 0.5 / rate);
        }
    }

    /// The bytes that are never freed, from the `first` block on.
    fn kept_since(&self, first: usize) -> f64 {
        let kept = self.blocks[first..].iter().filter(|block| block.dies == NEVER);
        kept.map(|block| block.size as f64).sum()
    }

    /// Allocates for good, at a rate in the given range; in a third of cases, amid brief blocks.
    fn keep(&mut self, from: f64, to: f64, (low, high): (f64, f64)) {
        let (rate, first) = (self.scale(low, high), self.blocks.len());
        self.arrive(from, to, rate, |_, _| NEVER);
        self.rate = self.kept_since(first) / (to - from);
        if self.rng.u32(..3) == 0 {
            let life = self.scale(0.01, 1.0);
            self.arrive(0.0, LENGTH, 3.0 * rate, |rng, at| at + wait(rng, life));
        }
    }
}

fn bursts(load: &mut Load) {
    let (period, length, count) =
        (load.between(3.0, 12.0), load.scale(0.01, 1.5), load.scale(10.0, 300.0));
    let first = load.between(0.0, period);
    let mut at = first;
    while at < LENGTH {
        load.arrive(at, at + length, count / length, |_, _| NEVER);
        at += period * load.between(0.9, 1.1);
    }
    load.rate = load.kept_since(0) / (at - first);
}

/// One block, reallocated at each append or, as a vector does, to a multiple of its size when full.
fn buffer(load: &mut Load) {
    let (rate, factor) = (load.scale(2.0, 50.0), [1.0, 1.0, 1.5, 2.0][load.rng.usize(..4)]);
    load.arrive(0.0, LENGTH, rate, |_, _| NEVER);
    load.rate = load.kept_since(0) / LENGTH;
    let mut used = 0;
    for append in std::mem::take(&mut load.blocks) {
        used += append.size;
        let capacity = load.blocks.last().map_or(0, |block| block.size);
        if used > capacity {
            load.blocks.last_mut().into_iter().for_each(|old| old.dies = append.born);
            load.blocks.push(Block { size: used.max((capacity as f64 * factor) as u64), ..append });
        }
    }
}

fn batch(load: &mut Load) {
    let (rate, period) = (load.scale(20.0, 200.0), load.between(2.0, 18.0));
    let phase = load.between(0.0, period);
    load.arrive(0.0, LENGTH, rate, |_, at| ((at + phase) / period).ceil() * period - phase);
}

fn cache(load: &mut Load, slot: fn(&mut Rng, usize, usize) -> usize) {
    let (rate, fill) = (load.scale(5.0, 200.0), load.between(2.0, 28.0));
    replace(load, rate, fill, slot);
}

/// Each block takes a slot, and frees the block that was there. There are `turn` intervals' worth.
fn replace(load: &mut Load, rate: f64, turn: f64, slot: fn(&mut Rng, usize, usize) -> usize) {
    load.arrive(0.0, LENGTH, rate, |_, _| NEVER);
    let mut slots = vec![None; (rate * turn) as usize];
    for nth in 0..load.blocks.len() {
        let index = slot(&mut load.rng, nth, slots.len());
        if let Some(old) = slots[index].replace(nth) {
            load.blocks[old].dies = load.blocks[nth].born;
        }
    }
}
