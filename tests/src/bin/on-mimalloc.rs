//! A target program that cargo builds, because Debian has no static mimalloc to link one with.
//!
//! For `fill`, threads allocate blocks of mixed sizes, a third of which the main one then frees. It
//! answers with the number left and their usable bytes. For any other line of input it frees three
//! blocks, and leaks blocks of 100, 200 and 5000 bytes.

use std::{hint::black_box, io::stdin, mem::forget, thread};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

unsafe extern "C" {
    /// The size of the block that `malloc` gives for a request.
    safe fn mi_good_size(size: usize) -> usize;
}

#[inline(never)]
fn blocks() -> [Vec<u8>; 3] {
    let mut grown = black_box(Vec::with_capacity(300));
    grown.reserve_exact(5000);
    black_box([Vec::with_capacity(100), vec![0; 200], grown])
}

fn fill() -> (usize, usize) {
    let mixed = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let block = |nth| vec![1u8; random.usize(1..if nth % 50 == 0 { 20_000 } else { 500 })];
        (0..30_000).map(block).collect::<Vec<_>>()
    };
    let threads: Vec<_> = (0..4).map(|seed| thread::spawn(move || mixed(seed))).collect();
    let all = threads.into_iter().flat_map(|thread| thread.join().expect("blocks"));
    let kept = all.enumerate().filter(|(nth, _)| nth % 3 > 0);
    let sizes = kept.map(|(_, block)| mi_good_size(block.leak().len()));
    sizes.fold((0, 0), |(blocks, bytes), size| (blocks + 1, bytes + size))
}

fn main() {
    let commands = stdin().lines();
    println!("ready");
    for command in commands {
        if command.is_ok_and(|command| command == "fill") {
            let (blocks, bytes) = fill();
            println!("{blocks} {bytes} 0");
        } else {
            drop(blocks());
            forget(blocks());
            println!("ok");
        }
    }
}
