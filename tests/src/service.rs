//! The busy service of `programs/census/drive.h`, which leaks ten blocks a second.

use std::fs;

use crate::{Allocator, Child, Frame, Program, programs_dir};

#[derive(Clone, Copy, Debug)]
pub struct Service {
    /// The ending of its source file.
    pub language: &'static str,
    pub allocator: Allocator,
    /// Requests a second, or 0 for flat out.
    pub rate: u32,
    pub fate: &'static str,
}

impl Service {
    /// The bytes that a leaked block was asked for with.
    pub const BLOCK: f64 = 200.0;

    /// In C++, at 20,000 requests a second.
    pub fn new(allocator: Allocator, fate: &'static str) -> Self {
        Self { language: "cpp", allocator, rate: 20_000, fate }
    }

    #[track_caller]
    pub fn start(self) -> Child {
        let mut command = self.allocator.shared(&Program::new(&self.source()));
        Child::ready(command.args([&self.rate.to_string(), self.fate, "10"]))
    }

    /// Whether this is the function and the line that allocate what leaks.
    pub fn is_culprit(self, frame: &Frame) -> bool {
        is_marked(&self.source(), self.fate == "rare", frame)
    }

    fn source(self) -> String {
        format!("census/service.{}", self.language)
    }
}

/// Whether a frame is the line of `retry` that ends in `// rare`, or that of `open_session` that ends
/// in `// hot`.
pub fn is_marked(source: &str, is_rare: bool, frame: &Frame) -> bool {
    let (function, mark) = if is_rare { ("retry", "// rare") } else { ("open_session", "// hot") };
    let text = fs::read_to_string(programs_dir().join(source)).expect("the source");
    let line = text.lines().position(|line| line.ends_with(mark)).expect("a marked line") + 1;
    frame.line == Some(line as u32)
        && frame.file.as_ref().is_some_and(|file| file.ends_with(source))
        && frame.function.as_ref().is_some_and(|name| name.contains(function))
}
