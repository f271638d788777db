//! What can be known of a heap that is seen only in windows. Pure.
//!
//! Frees between windows go unseen, so a block that outlives its window is not thereby leaked.
//! Such a survivor is watched through its contents.

mod deaths;
mod evidence;
mod survivors;

pub use evidence::{Horizon, Survival};
pub use survivors::{PRINT_BYTES, Survivors, thin};
