use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::model::{
    Ended, Process, Verdict,
    heap::{Heap, Type},
    service::Service,
};

const BLOCK: f64 = 100.0;

/// Eight seconds of one type, whose blocks at each age are given. It judged itself to be leaking.
fn life(mut blocks: impl FnMut(f64) -> f64) -> Life {
    let times = Vec::from_iter((1..=40).map(|step| f64::from(step) / 5.0));
    let series = Vec::from_iter(times.iter().map(|&age| (BLOCK * blocks(age).floor()) as u64));
    let (live_bytes, live_objects) = (series[39], series[39] / BLOCK as u64);
    let (id, live_bytes_series, verdict) = ("1".to_owned(), series.clone(), Verdict::Leaking);
    let kind = Type {
        id,
        live_bytes,
        live_objects,
        live_bytes_series,
        verdict,
        growth_bytes_per_second: 500.0,
        ..Type::default()
    };
    let heap = Heap {
        series_seconds: times,
        used_bytes_series: series,
        types: vec![kind],
        ..Heap::default()
    };
    let report = Process {
        heap: Some(heap),
        census_only: true,
        ended: Some(Ended::Exit),
        ..Process::default()
    };
    Life { report: Arc::new(report), trail: None, age: 8.0 }
}

fn judge(role: &Role) -> Service {
    let mut service = Service { pools: pool(role).into_iter().collect(), ..Service::default() };
    conclude(&mut service);
    service
}

fn of_workers(count: usize, mut blocks: impl FnMut(f64) -> f64) -> Service {
    let lives = (0..count).map(|_| life(&mut blocks)).collect();
    judge(&Role { lives, processes: 4, lifespan: Some(8.0), parent: None })
}

#[test]
fn what_workers_free_on_the_way_out_hides_no_leak() {
    let ending = |nth: usize| {
        let mut life = life(|age| 50.0 * age);
        let heap = Arc::make_mut(&mut life.report).heap.as_mut().unwrap();
        let thin = |all: &[u64]| Vec::from_iter(all.iter().copied().skip(4).step_by(5));
        heap.series_seconds = (1..=8).map(f64::from).collect();
        heap.used_bytes_series = thin(&heap.used_bytes_series);
        heap.used_bytes_series[7] = 0;
        heap.types[0].live_bytes_series.clone_from(&heap.used_bytes_series);
        heap.types.truncate(nth % 2);
        life
    };
    let lives = (0..6).map(ending).collect();
    let service = judge(&Role { lives, processes: 4, lifespan: Some(8.0), parent: None });
    assert_eq!(service.verdict, Verdict::Leaking);
    assert_eq!(service.growth_bytes_per_second.round(), 4.0 * 50.0 * BLOCK);
}

fn running(mut life: Life, verdict: Verdict) -> Life {
    let report = Arc::make_mut(&mut life.report);
    (report.ended, report.heap.as_mut().unwrap().types[0].verdict) = (None, verdict);
    Life { age: 600.0, ..life }
}

#[test]
fn a_block_a_second_adds_up_over_enough_lives() {
    assert_eq!(of_workers(2, |age| 50.0 + age).verdict, Verdict::Unknown);
    let service = of_workers(12, |age| 50.0 + age);
    assert_eq!((service.verdict, service.groups.len()), (Verdict::Leaking, 1));
    assert!((service.growth_bytes_per_second / (4.0 * BLOCK) - 1.0).abs() < 0.2, "{service:?}");
}

#[test]
fn warming_up_is_no_leak_and_hides_none() {
    let curves: [fn(f64) -> f64; 5] = [
        |age| 900.0 * age.min(3.0),
        |age| 900.0 * age.ln_1p(),
        |age| 900.0 * age.sqrt(),
        |age| 900.0 * (1.0 - (-age / 3.0).exp()),
        |age| if age < 6.5 { 10.0 } else { 900.0 },
    ];
    for (nth, curve) in curves.into_iter().enumerate() {
        assert_ne!(of_workers(12, curve).verdict, Verdict::Leaking, "curve {nth}");
    }
    assert_eq!(of_workers(12, |age| curves[0](age) + 20.0 * age).verdict, Verdict::Leaking);
}

#[test]
fn one_old_leaker_among_many_is_not_multiplied() {
    let of_leakers = |leakers: usize| {
        let verdict = |nth| if nth < leakers { Verdict::Leaking } else { Verdict::Stable };
        let lives = (0..8).map(|nth| running(life(|_| 1.0), verdict(nth))).collect();
        judge(&Role { lives, processes: 200, ..Role::default() }).growth_bytes_per_second
    };
    assert_eq!([of_leakers(1), of_leakers(8)], [500.0, 200.0 * 500.0]);
}

#[test]
fn what_workers_inherit_counts_once() {
    let lives = (0..4).map(|_| running(life(|_| 1010.0), Verdict::Stable)).collect();
    let service =
        judge(&Role { lives, processes: 4, lifespan: None, parent: Some(life(|_| 1000.0).report) });
    assert_eq!(service.pools[0].sum.heap.as_ref().unwrap().types[0].live_objects, 1040);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn noise_is_no_leak(seed: u64, lives in 3..30usize, noise in 1.0..500.0, wanders: bool) {
        let (mut random, mut level) = (fastrand::Rng::with_seed(seed), 0.0);
        let service = of_workers(lives, |age| {
            level = if wanders && age > 0.3 { level } else { 1e5 } + noise * (random.f64() - 0.5);
            level
        });
        prop_assert_ne!(service.verdict, Verdict::Leaking);
    }

    #[test]
    fn a_leak_under_noise_has_its_rate(seed: u64, lives in 8..30usize, rate in 10.0..1000.0f64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let service = of_workers(lives, |age| rate * (age + random.f64() / 2.0));
        prop_assert_eq!(service.verdict, Verdict::Leaking);
        prop_assert!((service.growth_bytes_per_second / (4.0 * BLOCK * rate) - 1.0).abs() < 0.1);
    }
}
