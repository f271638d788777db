//! Reads machine code, of any instruction set, for where to probe and for what it does with a block.

mod births;
mod epilogue;
mod exits;
mod flow;
mod landing;
mod listing;
mod passing;
mod placement;
mod stubs;
mod thin;

pub use births::{Hook, births, jumps_out};
pub use epilogue::rule_after;
pub use exits::exits;
pub use flow::follow;
pub use landing::after_call;
pub use listing::list;
pub use passing::{RESULTS, passes_back, uses_result};
pub use placement::{at_emulated, at_symbol};
pub use stubs::{references, stub_at, stub_starts};
pub use thin::always_allocates;
