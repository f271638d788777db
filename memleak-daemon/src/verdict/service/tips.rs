//! Passes on what grew in earlier workers. A new one would be gone before it had found that out itself.

use std::sync::Arc;

use crate::model::{
    Verdict,
    heap::{Heap, Type},
    service::Service,
};

/// None unless its workers are replaced.
pub fn tips(service: &Service) -> Arc<[Type]> {
    let heaps = service.pools.iter().filter_map(|pool| pool.sum.heap.as_ref());
    let growing = heaps.flat_map(|heap| &heap.types).filter(|it| it.verdict <= Verdict::Suspect);
    growing.filter(|_| service.life_seconds.is_some()).cloned().collect()
}

/// Only for aiming: the heap then says more than its own censuses have shown.
pub fn heed(heap: &mut Heap, tips: &[Type]) {
    for kind in &mut heap.types {
        if let Some(tip) = tips.iter().find(|tip| tip.id == kind.id) {
            *kind = tip.clone();
        }
    }
}
