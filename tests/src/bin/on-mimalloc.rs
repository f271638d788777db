//! A target program that cargo builds, because Debian has no static mimalloc to link one with.
//!
//! For each line of input it frees three blocks, and leaks blocks of 100, 200 and 5000 bytes.

use std::{hint::black_box, io::stdin, mem::forget};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[inline(never)]
fn blocks() -> [Vec<u8>; 3] {
    let mut grown = black_box(Vec::with_capacity(300));
    grown.reserve_exact(5000);
    black_box([Vec::with_capacity(100), vec![0; 200], grown])
}

fn main() {
    let commands = stdin().lines();
    println!("ready");
    for _ in commands {
        drop(blocks());
        forget(blocks());
        println!("ok");
    }
}
