//! What a scan needs of a session.

use anyhow::{Result, ensure};

use super::Session;
use crate::{
    model::Site,
    scan::{Heap, Source},
    target::space::Gone,
};

impl Source for Session {
    fn pid(&self) -> u32 {
        self.pid()
    }

    fn heap(&self) -> Result<Heap> {
        let heap = self.heap();
        ensure!(self.ended().is_none(), Gone(self.pid()));
        Ok(heap)
    }

    fn sites(&self) -> Vec<Site> {
        self.sites()
    }
}
