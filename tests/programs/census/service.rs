//! The service of drive.h in Rust, with the fates `healthy`, `hot` and `rare`.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    hint::black_box,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

const KEYS: u64 = 20_000;

static SERVED: AtomicU64 = AtomicU64::new(0);
static LEAKED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
struct Session([u64; 25]);

#[derive(Default)]
struct Request {
    session: Option<Box<Session>>,
    headers: BTreeMap<Vec<u8>, Vec<u8>>,
    parts: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Service {
    state: u64,
    depth: u64,
    /// One request in so many takes the rare path, and one in so many forgets its session.
    every: [u64; 2],
    forgot: u64,
    queue: VecDeque<Box<Request>>,
    cache: HashMap<u64, Vec<u8>>,
}

fn open_session(request: &mut Request, number: u64) {
    let mut words = [0; 25];
    words[1] = number;
    request.session = Some(Box::new(Session(words))); // hot
}

fn retry(request: &Request) {
    let Some(session) = &request.session else { return };
    let copy = Box::new(Session(session.0)); // rare
    black_box(Box::leak(copy));
    LEAKED.fetch_add(1, Relaxed);
}

impl Service {
    fn dice(&mut self) -> u64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.state ^ self.state >> 32
    }

    fn text(&mut self, longest: u64) -> Vec<u8> {
        let length = 16 + self.dice() % longest * (self.dice() % longest) / longest;
        let mut text = vec![b'x'; length as usize];
        text[..8].copy_from_slice(&self.dice().to_le_bytes());
        text
    }

    fn fill(&mut self, key: u64) {
        let text = self.text(1500);
        self.cache.insert(key, text);
    }

    fn serve(&mut self) {
        let (mut request, served) = (Box::<Request>::default(), SERVED.fetch_add(1, Relaxed) + 1);
        open_session(&mut request, self.dice());
        request.headers.extend((0..12).map(|_| (self.text(24), self.text(100))));
        request.parts.extend((0..6).map(|_| self.text(600)));
        if self.dice() % 20 == 0 {
            let key = self.dice() % KEYS;
            self.fill(key);
        }
        if self.every[0] > 0 && self.dice() % self.every[0] == 0 {
            retry(&request);
        }
        if self.every[1] > 0 && served >= self.forgot + self.every[1] {
            self.forgot = served;
            std::mem::forget(self.queue.pop_front().and_then(|it| it.session).inspect(|it| {
                black_box(it);
                LEAKED.fetch_add(1, Relaxed);
            }));
        }
        self.queue.push_back(request);
        if served % 256 == 0 {
            self.depth = 1 + self.dice() % 63;
        }
        self.queue.drain(..self.queue.len().saturating_sub(self.depth as usize));
    }
}

fn work(rate: f64, fate: &str, leaks: f64) {
    let mut service = Service { state: std::process::id().into(), ..Service::default() };
    (0..KEYS).for_each(|key| service.fill(key));
    let (start, served) = (Instant::now(), || SERVED.load(Relaxed) as f64);
    while served() < 5000.0 || rate == 0.0 && start.elapsed() < Duration::from_millis(500) {
        service.serve();
    }
    let pace = if rate > 0.0 { rate } else { served() / start.elapsed().as_secs_f64() };
    let every =
        |pace: f64| ["rare", "hot"].map(|it| if it == fate { (pace / leaks) as u64 } else { 0 });
    service.every = every(pace);
    println!("ready");
    let (mut start, mut first) = (Instant::now(), served());
    loop {
        // The machine may have become busier.
        if rate == 0.0 && start.elapsed().as_secs() >= 2 {
            service.every = every((served() - first) / start.elapsed().as_secs_f64());
            (start, first) = (Instant::now(), served());
        }
        let due = if rate > 0.0 { first + rate * start.elapsed().as_secs_f64() } else { f64::MAX };
        (0..(due - served()).min(200.0) as u32).for_each(|_| service.serve());
        if served() + 1.0 > due {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

fn main() {
    let words: Vec<_> = std::env::args().collect();
    let (rate, leaks) = (words[1].parse().unwrap(), words[3].parse().unwrap());
    std::thread::spawn(move || work(rate, &words[2], leaks));
    for line in std::io::stdin().lines() {
        println!("{}", if line.unwrap() == "served" { &SERVED } else { &LEAKED }.load(Relaxed));
    }
    std::process::exit(0);
}
