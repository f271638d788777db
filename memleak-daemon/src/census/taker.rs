//! Takes the censuses of one running program image.

use std::{
    hash::{BuildHasher, Hash},
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use rustc_hash::FxBuildHasher;

use super::room::room_for_holders;
use crate::{
    heap::{Census, Counter, FINDERS, Wanted},
    pace::thread_time,
    patience::errand,
    runtime,
    target::{
        Image,
        space::{AddressSpace, Live},
    },
};

pub struct Taker {
    counter: Counter,
    /// A hash of the code's mappings when the images were read.
    code: Option<u64>,
    /// Why they could not be.
    unnamed: Option<String>,
    spent_elsewhere: Duration,
}

impl Default for Taker {
    fn default() -> Self {
        let counter = Counter::new(FINDERS, Vec::new())
            .knowing(runtime::FINDERS, true)
            .collecting(runtime::COLLECTORS, room_for_holders);
        Self { counter, code: None, unnamed: None, spent_elsewhere: Duration::ZERO }
    }
}

impl Taker {
    /// Fails with `Gone` once the image is. `watched` are ascending addresses.
    pub fn take(&mut self, target: &Live, wanted: Wanted, watched: Vec<u64>) -> Result<Census> {
        self.counter.watched = watched;
        let mut code = target.mappings()?;
        code.retain(|mapping| mapping.executable && mapping.is_file());
        let code = Some(hash(code));
        if self.code != code {
            self.code = code;
            self.read_images(target.folder());
        }
        Ok(Census { unnamed: self.unnamed.clone(), ..self.counter.take(target, wanted)? })
    }

    /// If the files don't answer, it goes on with those that it has.
    fn read_images(&mut self, folder: PathBuf) {
        match errand(move || (Image::all(&folder), thread_time())) {
            Ok((images, cost)) => {
                (self.unnamed, self.spent_elsewhere) = (None, self.spent_elsewhere + cost);
                self.counter.set_images(images);
            }
            Err(error) => self.unnamed = Some(format!("{error:#}")),
        }
    }

    /// The processor time that other threads have spent for it since it was last asked.
    pub fn spent_elsewhere(&mut self) -> Duration {
        std::mem::take(&mut self.spent_elsewhere)
    }
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
