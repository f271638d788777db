//! Where a file's unwind rules are.

use std::sync::OnceLock;

#[derive(Default)]
pub(super) struct FrameIndex {
    /// The address of `.eh_frame_hdr`.
    pub(super) table: Option<u64>,
    /// The address and size of `.eh_frame`.
    pub(super) section: Option<(u64, u64)>,
    /// Start addresses and entry offsets. Static executables come without a search table.
    pub(super) built: OnceLock<Vec<(u64, usize)>>,
}

impl FrameIndex {
    pub(super) fn new(table: Option<u64>, section: Option<(u64, u64)>) -> Self {
        Self { table, section, built: OnceLock::new() }
    }
}
