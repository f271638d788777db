//! A made-up address space, for tests.

use std::collections::BTreeMap;

use anyhow::Result;

use super::contract::AddressSpace;
use crate::{
    arch::PAGE,
    spans::{self, Span},
    target::{Mapping, parse_maps},
};

/// The pages that have been written to are resident.
#[derive(Clone, Default)]
pub struct Bytes {
    pub mappings: Vec<Mapping>,
    pub pages: BTreeMap<u64, Vec<u8>>,
}

impl Bytes {
    /// `maps` is in the form of `/proc/PID/maps`.
    pub fn new(maps: &str) -> Self {
        Self { mappings: parse_maps(maps.as_bytes()).unwrap(), pages: BTreeMap::new() }
    }

    pub fn write(&mut self, address: u64, words: &[u64]) {
        for (at, byte) in (address..).zip(words.iter().flat_map(|word| word.to_le_bytes())) {
            let page = self.pages.entry(at - at % PAGE).or_insert_with(|| vec![0; PAGE as usize]);
            page[(at % PAGE) as usize] = byte;
        }
    }
}

impl AddressSpace for Bytes {
    fn mappings(&self) -> Result<Vec<Mapping>> {
        Ok(self.mappings.clone())
    }

    fn next_resident(&self, span: &Span) -> Result<(Vec<Span>, u64)> {
        let pages = self.pages.range(span.clone()).map(|(&page, _)| page..page + PAGE);
        Ok((spans::merge(pages), span.end))
    }

    fn copy(&self, address: u64, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while let at = address + done as u64
            && let Some(page) = self.pages.get(&(at - at % PAGE)).filter(|_| done < bytes.len())
        {
            let rest = &page[(at % PAGE) as usize..];
            let length = rest.len().min(bytes.len() - done);
            bytes[done..done + length].copy_from_slice(&rest[..length]);
            done += length;
        }
        Ok(done)
    }
}
