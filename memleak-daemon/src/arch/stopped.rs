//! The registers of a thread in a ptrace stop or a core file, by what they are for.

#[derive(Clone)]
pub struct Stopped {
    pub stack_pointer: u64,
    /// Zero until the thread has a control block.
    pub thread_pointer: u64,
    /// The system call that it is in, with that call's first argument and its result.
    pub system_call: Option<i64>,
    pub argument: u64,
    pub result: u64,
    /// The registers that a function keeps for its caller, and those that it may overwrite.
    pub preserved: Vec<u64>,
    pub scratch: Vec<u64>,
}

impl Stopped {
    /// Whether a thread in its exit stop goes with its whole process, rather than ending itself.
    pub fn exits_with_all(&self) -> bool {
        self.system_call != Some(libc::SYS_exit)
    }
}
