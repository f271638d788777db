//! Each line of input adds that many values to a static `HashMap`.

use std::{
    collections::HashMap,
    hint::black_box,
    sync::{LazyLock, Mutex},
};

static CACHE: LazyLock<Mutex<HashMap<usize, Vec<u8>>>> = LazyLock::new(Mutex::default);

#[inline(never)]
fn make_value() -> Vec<u8> {
    black_box(vec![1; 300])
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        let mut cache = CACHE.lock().unwrap();
        for _ in 0..line.unwrap().parse().unwrap() {
            let key = cache.len();
            cache.insert(key, make_value());
        }
        println!("{}", cache.len());
    }
}
