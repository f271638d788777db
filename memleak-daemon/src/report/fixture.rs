//! Small reports for tests.

use crate::model::{Frame, Process, Site, Verdict};

/// A site of one block, whose id is its stack.
pub fn site(stack: &[&str], live_bytes: u64, verdict: Verdict) -> Site {
    let frame = |name: &&str| Frame { function: Some((*name).into()), ..Frame::default() };
    Site {
        id: stack.join("<"),
        live_bytes,
        live_objects: 1,
        allocated_bytes: live_bytes,
        allocated_objects: 1,
        verdict,
        stack_complete: true,
        frames: stack.iter().map(frame).collect(),
        ..Site::default()
    }
}

pub fn process(sites: Vec<Site>) -> Process {
    let live_bytes = sites.iter().map(|site| site.live_bytes).sum();
    let mut process =
        Process { pid: 7, comm: "app".into(), live_bytes, sites, ..Process::default() };
    crate::verdict::conclude(&mut process);
    process
}
