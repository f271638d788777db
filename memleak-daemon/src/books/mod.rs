//! One process's books: a state machine over entries, and the report that follows from it. Pure,
//! so a recorded or a simulated run goes the same way as a real one.

mod accounts;
mod entry;
mod examples;
mod meter;
mod recording;
mod state;
mod statement;
#[cfg(test)]
mod tests;

pub use entry::{Call, Entry};
pub use meter::{Gaps, Meter};
pub use recording::{Recorder, replay};
pub use state::Books;
pub use statement::{Beside, Outline, Statement, fill};
