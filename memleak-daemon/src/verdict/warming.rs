//! Excuses what a runtime takes for itself: its heap's pages, and what it gains as it warms up.
//!
//! Compiling, loading and sizing tables go on for minutes, and can be steady for a part of that. They
//! stay small, so growth counts once it has passed a floor.

use super::reading::{Rate, Reading, Sign};
use crate::{
    model::{Language, Purpose, heap::Type, runtime::Runtime},
    target::Family,
    units::bytes,
};

/// The floors: of one of a language's own classes; of one type of `malloc`'s, or one line's blocks; of
/// the rest together, or what no line asked for; and of resident memory that nothing explains.
const CLASS: f64 = (128 << 10) as f64;
const TYPE: f64 = (1 << 20) as f64;
const REST: f64 = (16 << 20) as f64;
pub const RESIDENT: f64 = (32 << 20) as f64;
/// Eight of Go's samples. Fewer last by chance.
const SAMPLED: f64 = (4 << 20) as f64;
/// The footprint of the chunks of HotSpot's arenas. On a busy machine, one compilation adds them for seconds.
const ARENA_CHUNK: std::ops::RangeInclusive<u64> = (32 << 10) - 64..=32 << 10;

/// Growth below this share of its floor counts as rest, and above it as not yet known.
const TRIFLE: f64 = 1.0 / 16.0;

const WARM_UP: &str = "as a runtime may while it warms up";

/// `None` stands for all of `malloc`'s types together. `now` is the end of the series.
pub fn excuse_type(runtime: &Runtime, kind: Option<&Type>, now: f64, reading: &mut Reading) {
    match kind {
        Some(kind) if kind.allocator == Family::Go.name() && kind.estimated => {
            excuse(SAMPLED, "which is too few of Go's samples to go by", now, reading);
        }
        _ if !runtime.warms_up() => {}
        Some(kind) if kind.is_collected() && !kind.is_built_in() => {}
        Some(kind) if kind.language == Language::Java && awaits_collection(kind) => {
            excuse(REST, "in records that only a collection clears", now, reading);
        }
        Some(kind)
            if runtime.is_java()
                && kind.name.is_none()
                && ARENA_CHUNK.contains(&kind.block_bytes) =>
        {
            excuse(REST, "in blocks of the size that the compiler works in", now, reading);
        }
        Some(kind) => excuse(if kind.is_collected() { CLASS } else { TYPE }, WARM_UP, now, reading),
        None => excuse(REST, WARM_UP, now, reading),
    }
}

/// The JDK keeps these for objects that have died, until a collection has found those. If the objects
/// live, their own class grows.
fn awaits_collection(kind: &Type) -> bool {
    let name = kind.name.as_deref().unwrap_or_default();
    let starts = ["java.lang.ref.", "jdk.internal.ref.", "java.util.WeakHashMap$"];
    let ends = ["Cleanable", "Deallocator", "ZStreamRef"];
    starts.iter().any(|it| name.starts_with(it)) || ends.iter().any(|it| name.ends_with(it))
}

pub fn excuse_site(purpose: Purpose, now: f64, reading: &mut Reading) {
    match purpose {
        Purpose::Program => {}
        Purpose::Line => excuse(TYPE, WARM_UP, now, reading),
        Purpose::Upkeep => excuse(REST, WARM_UP, now, reading),
        Purpose::Pages => {
            *reading = Reading::new(
                Sign::Unseen,
                "these are the runtime's own pages, and only a census tells what is in them",
            );
        }
    }
}

fn excuse(floor: f64, why: &str, now: f64, reading: &mut Reading) {
    let Reading { rate, since, .. } = *reading;
    let gain = rate.value * (now - since);
    if reading.grows() && gain < floor {
        let (sign, rate) = match gain < TRIFLE * floor {
            true => (Sign::Rests, Rate::within(0.0, rate.high())),
            false => (Sign::Unseen, Rate { at_least: false, ..rate }),
        };
        let reason =
            format!("gained {}, {why}; a verdict takes more than {}", bytes(gain), bytes(floor));
        *reading = Reading { rate, since, ..Reading::new(sign, reason) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::runtime::{Area, Use};

    #[test]
    fn the_jdks_records_of_dead_objects_are_no_leak() {
        let sign = |name: &str| {
            let (name, allocator) = (Some(name.to_owned()), Family::Hotspot.name().to_owned());
            let kind = Type { name, allocator, language: Language::Java, ..Type::default() };
            let mut reading =
                Reading { rate: Rate::within(8e3, 1.0), ..Reading::new(Sign::Piles, "") };
            excuse_type(&Runtime::default(), Some(&kind), 60.0, &mut reading);
            reading.sign == Sign::Piles
        };
        let records = ["java.lang.ref.Finalizer", "java.nio.DirectByteBuffer$Deallocator"];
        assert_eq!(records.map(sign), [false; 2]);
        assert_eq!(["java.util.HashMap$Node", "shop.Cleanable"].map(sign), [true; 2]);
    }

    #[test]
    fn a_long_compilation_is_no_leak() {
        let sign = |(block_bytes, seconds)| {
            let categories = vec![Area { category: Use::Metaspace, ..Area::default() }];
            let (java, kind) =
                (Runtime::new("", "", categories), Type { block_bytes, ..Type::default() });
            let mut reading =
                Reading { rate: Rate::at_least(500e3), ..Reading::new(Sign::Piles, "") };
            excuse_type(&java, Some(&kind), seconds, &mut reading);
            reading.sign == Sign::Piles
        };
        assert_eq!([(32_768, 20.0), (32_768, 60.0), (32_784, 20.0)].map(sign), [false, true, true]);
    }

    #[test]
    fn a_slow_leak_is_only_put_off_and_a_library_is_never_excused() {
        let sign = |purpose, seconds| {
            let mut reading =
                Reading { rate: Rate::within(20e3, 1.0), ..Reading::new(Sign::Piles, "") };
            excuse_site(purpose, seconds, &mut reading);
            reading.sign
        };
        let all = [Purpose::Program, Purpose::Line, Purpose::Upkeep, Purpose::Pages];
        let piles = |seconds| all.map(|purpose| sign(purpose, seconds) == Sign::Piles);
        assert_eq!(piles(30.0), [true, false, false, false]);
        assert_eq!(piles(60.0), [true, true, false, false]);
        assert_eq!(piles(1e6), [true, true, true, false]);
    }
}
