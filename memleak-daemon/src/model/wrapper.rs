//! Tells the code that wants memory from the wrappers that fetch it.

use super::{Frame, Site};

impl Frame {
    /// The function's name, or module+offset where there is none. Not yet safe for a terminal.
    pub fn label(&self) -> String {
        match (&self.function, &self.module, self.offset) {
            (Some(function), ..) => function.to_string(),
            (None, Some(module), Some(offset)) => format!("{module}+{offset:#x}"),
            (None, None, Some(address)) => format!("{address:#x}"),
            (None, _, None) => "[unknown]".to_owned(),
        }
    }
}

impl Site {
    /// The innermost frame that isn't an allocator wrapper.
    pub fn caller(&self) -> Option<&Frame> {
        let wrapper = |frame: &Frame| frame.function.as_deref().is_some_and(is_wrapper);
        self.frames.iter().find(|frame| !wrapper(frame)).or(self.frames.first())
    }

    /// The label of [`Self::caller`].
    pub fn function(&self) -> String {
        self.caller().map_or_else(|| "[unknown]".to_owned(), Frame::label)
    }
}

fn is_wrapper(function: &str) -> bool {
    ["operator new", "alloc::", "strdup", "zmalloc"].iter().any(|name| function.starts_with(name))
}
