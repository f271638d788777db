//! Has each type's verdict decided, and that of the heap as a whole.

use std::collections::BTreeMap;

use super::{
    drift::Drift,
    garbage::{garbage, is_garbage},
    read::{FEWEST_BLOCKS, read},
    runtime,
    setting::Setting,
    trade,
};
use crate::{
    heap::series::{Series, Slack},
    model::{
        Language, Verdict,
        heap::{Heap, Type},
        runtime::{Runtime, Use},
    },
    target::Family,
    units::bytes,
    verdict::{
        decide::{Judgement, decide},
        evidence::{Censuses, Loss},
        reading::{Doubt, Reading},
        structures::mark_parts,
        warming::excuse_type,
    },
};

/// Growth may be only memory that became readable, if that comes to this share of it.
const REVEALED: f64 = 0.5;
/// A heap is not known to rest while more than this share of it can't be read.
const UNREAD: f64 = 0.05;
/// Free memory that grows by less than this is the ordinary slack of an allocator.
const LEAST_FREE_GAIN: f64 = (8 << 20) as f64;

pub struct HeapVerdicts {
    /// With its types judged, in no order.
    pub heap: Heap,
    /// The most that the heap may be adding to resident memory, in bytes a second. Free memory
    /// that grows enough to matter is left out.
    pub accounts_for: f64,
    /// The most that its used bytes may be growing by, if they are known to rest.
    pub rests_below: Option<f64>,
}

/// `resident` is the rate at which the process's memory grows, if it does. `doubt` holds against
/// all growth.
pub fn judge(
    Censuses { series, losses }: &Censuses,
    resident: Option<f64>,
    doubt: Option<&str>,
) -> Option<HeapVerdicts> {
    let mut heap = series.describe()?;
    let setting = Setting { times: series.times(), tick: series.tick(), resident };
    let (mut readings, mut rest) = read_all(&setting, series, &heap);
    rest.doubts.extend(heap.runtime.as_ref().and_then(Runtime::uncounted).map(Doubt::Rest));
    for reading in readings.values_mut().chain([&mut rest]) {
        reading.doubts.extend(doubt.map(|why| Doubt::Growth(why.to_owned())));
        doubt_unread(&setting, series, reading);
    }

    for kind in &mut heap.types {
        let reading = readings.remove(&kind.number()).unwrap_or_default();
        // Many a program and library loses a block or two as it starts, and never again.
        let least = (FEWEST_BLOCKS.0 * kind.block_bytes as f64).min(FEWEST_BLOCKS.1);
        let loss = losses.get(&kind.number()).filter(|loss| loss.bytes as f64 >= least);
        // A scan does not know a runtime's references.
        let loss = loss.copied().filter(|_| kind.language == Language::Native).unwrap_or_default();
        let since = reading.since;
        let Judgement { verdict, reason, rate } = decide(reading, loss);
        (kind.verdict, kind.reason, kind.growth_bytes_per_second) = (verdict, reason, rate.value);
        kind.growth_uncertainty_bytes_per_second = rate.uncertainty;
        kind.growth_is_lower_bound = rate.at_least;
        kind.reason += if kind.estimated { "; its figures are estimates" } else { "" };
        let objects =
            series.tracks().get(&kind.number()).map(|it| setting.points(it, |it| it.objects));
        kind.growth_objects_per_second = match objects.as_deref() {
            // Those that pile up need not have the class's usual size.
            Some(objects) if kind.language != Language::Native && rate.value != 0.0 => {
                Drift::since(objects, since).map_or(0.0, |drift| drift.rate)
            }
            _ if kind.name.is_some()
                || kind.largest_block_bytes < 2 * kind.smallest_block_bytes && !rate.at_least =>
            {
                rate.value * kind.live_objects as f64 / kind.live_bytes.max(1) as f64
            }
            Some([first, .., last]) if rate.value != 0.0 => (last.1 - first.1) / setting.length(),
            _ => 0.0,
        };
    }
    let Judgement { verdict, reason, rate } = decide(rest, Loss::default());
    (heap.overall_verdict, heap.reason) = (verdict, reason);
    heap.overall_growth_bytes_per_second = rate.value;
    heap.overall_growth_uncertainty_bytes_per_second = rate.uncertainty;
    heap.overall_growth_is_lower_bound = rate.at_least;

    mark_parts(&mut heap, setting.length());
    let used = Drift::of(&setting.points(series.whole(), |level| level.bytes));
    let free = Drift::of(&slack(&setting, series, |slack| slack.free_resident)).unwrap_or_default();
    heap.growth_bytes_per_second = used.map(|drift| drift.rate);
    heap.growth_uncertainty_bytes_per_second = used.map(|drift| drift.uncertainty);
    let piles_up = (free.rate - free.uncertainty) * setting.length() >= LEAST_FREE_GAIN;
    let found = heap.types.iter().filter(|kind| kind.verdict <= Verdict::Suspect);
    let found = found.map(|kind| kind.growth_bytes_per_second).sum::<f64>();
    let used = used.map_or(0.0, Drift::high).max(found);
    let own = heap.runtime.as_mut().map_or(0.0, |it| runtime::measure(&setting, series, it));
    Some(HeapVerdicts {
        accounts_for: own + used + if piles_up { 0.0 } else { free.high().max(0.0) },
        rests_below: (verdict == Verdict::Stable && found == 0.0).then_some(used),
        heap,
    })
}

/// No probe on `malloc` sees a runtime's own objects, so only the census can say that they rest.
pub fn unjudged_pools(heap: &Heap) -> Option<String> {
    let has_pools = heap.allocators.iter().any(|it| it.name == Family::Pymalloc.name());
    let own = heap.runtime.as_ref().map(|runtime| runtime.title(Use::Heap));
    let unseen = own.or(has_pools.then(|| "small Python objects".to_owned()))?;
    (heap.overall_verdict == Verdict::Unknown)
        .then(|| format!("only the census sees {unseen}, and it can't judge yet: {}", heap.reason))
}

/// Each type's reading, and that of all `malloc`'s types together that show no leak of their own.
fn read_all(setting: &Setting, series: &Series, heap: &Heap) -> (BTreeMap<u64, Reading>, Reading) {
    let tracks = series.tracks();
    let mut readings: BTreeMap<_, _> =
        tracks.iter().map(|(&id, track)| (id, read(setting, track))).collect();
    let mut rest = series.whole().clone();
    for id in heap.types.iter().filter(|kind| is_garbage(kind)).map(Type::number) {
        tracks.get(&id).inspect(|track| rest.add(track, -1.0));
        readings.get_mut(&id).filter(|it| it.grows()).into_iter().for_each(|it| *it = garbage());
    }
    let now = setting.times[setting.times.len() - 1];
    let excuse = |kind, reading: &mut Reading| {
        heap.runtime.as_ref().inspect(|it| excuse_type(it, kind, now, reading))
    };
    for kind in &heap.types {
        readings.entry(kind.number()).and_modify(|reading| _ = excuse(Some(kind), reading));
    }
    for group in [(false, false), (true, false), (true, true)] {
        let alike = tracks
            .values()
            .zip(readings.values_mut())
            .filter(|it| (it.0.named, it.0.collected) == group);
        trade::discount(setting, &mut alike.collect::<Vec<_>>());
    }
    let apart =
        tracks.values().zip(readings.values()).filter(|it| it.0.collected || it.1.is_firm());
    apart.for_each(|(track, _)| rest.add(track, -1.0));
    // Sums of many parts are not quite exact, and must not seem to move.
    for level in &mut rest.levels {
        (level.bytes, level.peak) = (level.bytes.round(), level.peak.round());
    }
    let mut rest = read(setting, &rest);
    excuse(None, &mut rest);
    (readings, rest)
}

fn slack(setting: &Setting, series: &Series, figure: fn(&Slack) -> f64) -> Vec<(f64, f64)> {
    setting.times.iter().copied().zip(series.slack().iter().map(figure)).collect()
}

/// Records that come back from swap look like growth, and those that go there hide it.
fn doubt_unread(setting: &Setting, series: &Series, reading: &mut Reading) {
    let unread = series.slack();
    // One census that was torn says nothing.
    let lasting =
        |from: usize| unread.iter().skip(from).take(3).map(|it| it.unread).fold(f64::MAX, f64::min);
    let start = setting.times.partition_point(|&time| time < reading.since).min(unread.len() - 1);
    let now = lasting(unread.len().saturating_sub(3));
    let gain = reading.rate.value * (setting.times[unread.len() - 1] - reading.since);
    if reading.grows() && lasting(start) - now > REVEALED * gain {
        reading.doubts.push(Doubt::Growth("more of the heap could be read than before".to_owned()));
    }
    if now > UNREAD * series.whole().last().bytes {
        reading.doubts.push(Doubt::Rest(format!("{} of the heap could not be read", bytes(now))));
    }
}
