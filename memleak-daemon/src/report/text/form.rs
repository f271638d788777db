//! How the text is written, and for which situation.

#[derive(Clone, Copy, Debug, Default)]
pub struct Form {
    pub colour: bool,
    pub full: bool,
    pub presence: Presence,
}

/// Whether the processes that a report left running are there for its reader.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Presence {
    #[default]
    Running,
    /// The report is from a file.
    Unknown,
    /// They are a command's, which is ended with its trace.
    Ending,
}
