//! What a scan is given.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Heap;
use crate::model::Site;

/// The tracer's side of a scan.
pub trait Source {
    fn pid(&self) -> u32;
    /// The heap as of this call. Fails once frees are no longer being seen.
    fn heap(&self) -> Result<Heap>;
    /// Every site that an earlier `heap` named, in `SiteIndex` order.
    fn sites(&self) -> Vec<Site>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Stop the target while its memory is read.
    pub pause: bool,
    /// The roots that are not to count.
    pub weak: Vec<String>,
}
