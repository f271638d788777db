//! A value that the daemon's threads share.

use std::sync::{Mutex, MutexGuard};

use crate::locks::lock;

/// A mutex that outlives a panic in one command, which leaves these plain values whole.
#[derive(Default)]
pub struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.0)
    }
}
