//! A test for `cargo test` that runs for eight seconds, and leaks if `LEAK` is 1.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

#[test]
fn serves() {
    let (start, leaks) = (Instant::now(), std::env::var("LEAK").is_ok_and(|it| it == "1"));
    for request in 1..=200 {
        let answer = black_box(vec![1u8; 4096]);
        if leaks {
            answer.leak();
        }
        let due = start + request * Duration::from_millis(40);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}
