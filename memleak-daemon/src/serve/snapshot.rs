//! What readers see: made from the latest reports, without troubling the tracer.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use axum::body::Bytes;

use super::shared::Shared;

/// A route, and the PID or the saved report that it was asked about.
pub type Resource = (&'static str, Option<String>);
type Body = Result<Bytes, String>;

#[derive(Default)]
pub struct Snapshot {
    pub metrics: Bytes,
    bodies: Shared<HashMap<Resource, Arc<OnceLock<Body>>>>,
}

impl Snapshot {
    pub fn new(metrics: String) -> Self {
        Self { metrics: metrics.into(), ..Self::default() }
    }

    /// Renders each resource once, so that more clients cost no more time or memory.
    pub fn body(&self, of: Resource, render: impl FnOnce() -> anyhow::Result<Vec<u8>>) -> Body {
        let cell = self.bodies.lock().entry(of).or_default().clone();
        cell.get_or_init(|| render().map(Bytes::from).map_err(|error| error.to_string())).clone()
    }
}
