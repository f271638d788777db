//! Tells quickly whether a word is the address of a vtable, and whose.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pages::Pages;
use crate::{
    spans,
    target::{Image, class_of},
};

/// How many different addresses are remembered. Past it, those that are no vtable are forgotten.
const MOST_TRIED: usize = 100_000;
/// The sieve has a place for each megabyte, by its number modulo this.
const PLACES: usize = 1 << 12;

pub struct Vtables {
    images: Arc<[Image]>,
    /// Whether any loaded file lies in a megabyte of that place.
    sieve: Box<[bool; PLACES]>,
    tried: FxHashMap<u64, Option<Arc<str>>>,
}

impl Vtables {
    pub fn new(images: Arc<[Image]>) -> Self {
        let mut sieve = Box::new([false; PLACES]);
        for image in images.iter() {
            for megabyte in (image.span.start >> 20..=image.span.end >> 20).take(PLACES) {
                sieve[megabyte as usize % PLACES] = true;
            }
        }
        Self { images, sieve, tried: FxHashMap::default() }
    }

    pub fn images(&self) -> &[Image] {
        &self.images
    }

    /// False for nearly every word that is none.
    #[inline]
    pub fn may_be_one(&self, word: u64) -> bool {
        self.sieve[(word >> 20) as usize % PLACES] && word.is_multiple_of(8)
    }

    pub fn class(&mut self, pages: &mut Pages, word: u64) -> Option<Arc<str>> {
        spans::find(&self.images, word, |image| &image.span)?;
        if let Some(known) = self.tried.get(&word) {
            return known.clone();
        }
        if self.tried.len() >= MOST_TRIED {
            self.tried.retain(|_, name| name.is_some());
            if self.tried.len() > MOST_TRIED / 2 {
                self.tried.clear();
            }
        }
        let name = class_of(&self.images, word, |address| pages.word(address)).map(Arc::from);
        self.tried.insert(word, name.clone());
        name
    }
}
