//! Where the pilot is to aim.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    arch::page_size,
    runtime::python::Interpreter,
    target::{Module, Probe},
};

/// Probes, by module.
pub(super) type Points = Vec<(Arc<Module>, Vec<Probe>)>;

pub(super) struct Orders {
    /// The same `Arc` for as long as the calls are the same.
    pub cold: Arc<Points>,
    pub hot: Points,
    pub warm: Points,
    /// The least and the largest request that the sieve lets through.
    pub sizes: (u64, u64),
    /// Whether all that grows has its lines.
    pub at_ease: bool,
    /// Whether they hold while `malloc` is traced throughout.
    pub is_for_calm: bool,
}

/// The places at which an interpreter makes its objects.
pub(super) struct Nursery {
    pub interpreter: Interpreter,
    pub probes: Vec<Probe>,
}

impl Nursery {
    pub fn points(&self) -> Points {
        vec![(self.interpreter.module.clone(), self.probes.clone())]
    }
}

/// The objects whose births are to be recorded.
pub(super) struct Brood {
    pub nursery: Arc<Nursery>,
    /// The addresses of their classes, ascending.
    pub classes: Vec<u64>,
}

/// The kernel gives the process its own copy of each page that has a probe.
pub(super) fn private_bytes(points: &Points) -> u64 {
    let pages = |probes: &[Probe]| {
        BTreeSet::from_iter(probes.iter().map(|it| it.file_offset / page_size()))
    };
    points.iter().map(|(_, probes)| pages(probes).len() as u64 * page_size()).sum()
}
