//! Takes the censuses of one running program image.

use std::hash::{BuildHasher, Hash};

use anyhow::Result;
use rustc_hash::FxBuildHasher;

use crate::{
    heap::{Census, Counter, FINDERS, Wanted},
    target::{
        Image,
        space::{AddressSpace, Live},
    },
};

pub struct Taker {
    counter: Counter,
    /// A hash of the code's mappings when the images were read.
    code: Option<u64>,
}

impl Default for Taker {
    fn default() -> Self {
        Self { counter: Counter::new(FINDERS, Vec::new()), code: None }
    }
}

impl Taker {
    /// Fails with `Gone` once the image is.
    pub fn take(&mut self, target: &Live, wanted: Wanted) -> Result<Census> {
        let mut code = target.mappings()?;
        code.retain(|mapping| mapping.executable && mapping.is_file());
        let code = Some(hash(code));
        if self.code != code {
            self.code = code;
            self.counter.set_images(Image::all(&target.folder()));
        }
        self.counter.take(target, wanted)
    }
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
