//! The whole of a report.

use serde::{Deserialize, Serialize};

use super::{Process, service::Service};

/// The version of the JSON format.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub processes: Vec<Process>,
    #[serde(default)]
    pub services: Vec<Service>,
}

impl Report {
    pub fn new(processes: Vec<Process>) -> Self {
        Self { schema: SCHEMA, processes, services: Vec::new() }
    }

    /// Each process, and each sum of a service's processes.
    pub fn evidence(&mut self) -> impl Iterator<Item = &mut Process> {
        let pools = self.services.iter_mut().flat_map(|service| &mut service.pools);
        self.processes.iter_mut().chain(pools.map(|pool| &mut pool.sum))
    }

    /// Whether it has samples of processor time, which the formats that hold one measure then hold.
    pub fn has_cpu(&self) -> bool {
        self.processes.iter().any(|process| process.cpu.is_some())
    }
}
