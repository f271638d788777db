//! Shows what nameless blocks hold. That may be secrets, so it is done only on request.

use anyhow::Result;

use super::pages::Pages;
use crate::{model::heap::Heap, target::space::AddressSpace};

/// Reads up to `most` bytes of each example of each nameless type.
pub fn show_contents(heap: &mut Heap, space: &dyn AddressSpace, most: u64) -> Result<()> {
    let mut pages = Pages::new(space)?;
    let nameless = heap.types.iter_mut().filter(|kind| kind.name.is_none());
    for example in nameless.flat_map(|kind| &mut kind.examples) {
        let addresses = example.address..example.address.saturating_add(example.size.min(most));
        example.contents = Some(addresses.map(|at| pages.array(at).map(|[byte]| byte)).collect());
    }
    pages.finish()
}
