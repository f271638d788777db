//! The ways in which a command ends early.

/// Ends the program as clap does on options that do not go together.
pub fn misuse(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

/// Only a bare I/O error counts: a broken socket comes with context, and is a real failure.
pub fn reader_left(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    outermost.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}
