//! The stacks of stacks.c that every language must give. With `--cfg jemalloc`, on a jemalloc
//! whose names have the prefix that Rust's crate gives them.

use std::{ffi::c_void, hint::black_box, io::stdin, mem::forget, sync::mpsc, thread};

unsafe extern "C" {
    fn qsort(base: *mut c_void, count: usize, size: usize, compare: extern "C" fn() -> i32);
}

#[cfg(jemalloc)]
mod jemalloc {
    use std::alloc::{GlobalAlloc, Layout};

    unsafe extern "C" {
        fn _rjem_mallocx(size: usize, flags: i32) -> *mut u8;
        fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
    }

    struct Jemalloc;

    #[global_allocator]
    static ALLOCATOR: Jemalloc = Jemalloc;

    unsafe impl GlobalAlloc for Jemalloc {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            unsafe { _rjem_mallocx(layout.size(), layout.align().ilog2() as i32) }
        }

        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            unsafe { _rjem_sdallocx(block, layout.size(), layout.align().ilog2() as i32) }
        }
    }
}

#[inline(always)]
fn leak(size: usize) {
    drop(black_box(Vec::<u8>::with_capacity(1000)));
    forget(black_box(Vec::<u8>::with_capacity(size)));
}

#[inline(never)]
extern "C" fn compare() -> i32 {
    leak(101);
    0
}

#[inline(never)]
fn descend(levels: usize) {
    if levels > 1 {
        descend(levels - 1)
    } else {
        leak(102)
    }
    black_box(levels);
}

#[inline(never)]
fn older_thread() {
    leak(108);
}

#[inline(never)]
fn newer_thread() {
    leak(109);
}

fn main() {
    let (go, wait) = mpsc::channel();
    let older = thread::spawn(move || wait.recv().map(|()| older_thread()));
    let mut commands = stdin().lines();
    println!("ready");
    commands.next();
    unsafe { qsort([2, 1].as_mut_ptr().cast(), 2, 4, compare) };
    descend(black_box(100));
    go.send(()).unwrap();
    older.join().unwrap().unwrap();
    thread::spawn(newer_thread).join().unwrap();
    println!("ok");
    commands.next();
}
