//! Keeps blocks in the standard library's containers and smart pointers, behind locks.

#![allow(dead_code)]

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    hint::black_box,
    sync::{Arc, LazyLock, Mutex, RwLock},
};

struct Parcel {
    label: String,
    rest: [u8; 72],
}

struct Route {
    stops: Vec<u32>,
    rest: [u8; 112],
}

trait Hook: Send {}
struct Webhook {
    url: String,
    rest: [u8; 160],
}
impl Hook for Webhook {}

enum Event {
    Idle,
    Arrived(Box<[u8]>),
}

struct Depot {
    count: u64,
    parcels: Vec<Box<Parcel>>,
    routes: BTreeMap<u64, Arc<RwLock<Route>>>,
    hooks: Vec<Box<dyn Hook>>,
    events: VecDeque<Event>,
}

#[derive(Default)]
struct Index {
    by_id: HashMap<u64, Option<Parcel>>,
}

static DEPOT: Mutex<Depot> = Mutex::new(Depot {
    count: 0,
    parcels: Vec::new(),
    routes: BTreeMap::new(),
    hooks: Vec::new(),
    events: VecDeque::new(),
});
static INDEX: LazyLock<Mutex<Index>> = LazyLock::new(Mutex::default);

#[inline(never)]
fn fill() {
    let (mut depot, mut index) = (DEPOT.lock().unwrap(), INDEX.lock().unwrap());
    let parcel = |length| Parcel { label: "x".repeat(length), rest: [0; 72] };
    for n in 0..300 {
        depot.parcels.push(Box::new(parcel(312)));
        depot
            .routes
            .insert(n, Arc::new(RwLock::new(Route { stops: vec![1; 102], rest: [0; 112] })));
        depot.hooks.push(Box::new(Webhook { url: "x".repeat(504), rest: [0; 160] }));
        depot.events.push_back(Event::Arrived(vec![1; 600].into()));
        index.by_id.insert(n, Some(parcel(696)));
    }
}

fn main() {
    fill();
    let names = vec!["x".repeat(792); 300];
    println!("ready");
    for _ in std::io::stdin().lines() {
        black_box(&names);
    }
}
