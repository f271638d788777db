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
    fn sight(&self) -> Sight {
        Sight::Both
    }
}

/// What tells a scan which blocks there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Probes,
    Census,
    Both,
}

/// A process with no probes in it, by its id.
pub struct Untraced(pub u32);

impl Source for Untraced {
    fn pid(&self) -> u32 {
        self.0
    }

    fn heap(&self) -> Result<Heap> {
        Ok(Heap { pid: self.0, ..Heap::default() })
    }

    fn sites(&self) -> Vec<Site> {
        Vec::new()
    }

    fn sight(&self) -> Sight {
        Sight::Census
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Stop the target while its memory is read.
    pub pause: bool,
    /// The roots that are not to count.
    pub weak: Vec<String>,
    /// Where to look for debug files. A client can't name any to the daemon.
    #[serde(skip)]
    pub debug_dirs: Vec<std::path::PathBuf>,
}
