//! What changed in a runtime's own categories.

use serde::Serialize;

use super::side::minus;
use crate::model::runtime::{Area, Runtime, Use};

#[derive(Debug, Serialize)]
pub struct AreaChange {
    pub category: Use,
    #[serde(skip)]
    pub title: String,
    pub reserved_bytes_change: i64,
    pub committed_bytes_change: i64,
    pub resident_bytes_change: i64,
}

pub fn between(old: &Runtime, new: &Runtime) -> Vec<AreaChange> {
    let change = |now: &Area| {
        let then = old.area(now.category);
        AreaChange {
            category: now.category,
            title: new.title(now.category),
            reserved_bytes_change: minus(now.reserved_bytes, then.reserved_bytes),
            committed_bytes_change: minus(now.committed_bytes, then.committed_bytes),
            resident_bytes_change: minus(now.resident_bytes, then.resident_bytes),
        }
    };
    new.categories.iter().map(change).collect()
}
