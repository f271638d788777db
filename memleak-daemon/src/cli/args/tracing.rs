//! The options that `trace`, `attach` and `daemon` share.

use super::flags::Flags;
use crate::serve::settings::{Table, Tracing};

pub type TracingArgs = Flags<Tracing>;

impl TracingArgs {
    /// Ends the program if they don't go together.
    pub fn checked(&self) -> Tracing {
        let tracing = Tracing::default().with_flags(self.given());
        if tracing.conflicts() {
            crate::cli::exit::misuse(
                "--exact records everything, so it can't keep an --overhead-budget; give one of them",
            );
        }
        tracing
    }
}
