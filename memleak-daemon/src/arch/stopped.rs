//! The registers of a thread in a ptrace stop or a core file, by what they are for.

#[derive(Clone)]
pub struct Stopped {
    pub stack_pointer: u64,
    /// Zero until the thread has a control block.
    pub thread_pointer: u64,
    /// The number of the system call that it is in, and what that call does.
    pub system_call: Option<(i64, Doing)>,
    /// If given, it is in that call only if this instruction is at one of these addresses.
    pub(super) proof: Option<(u32, [u64; 2])>,
    /// That call's first argument, and its result.
    pub argument: u64,
    pub result: u64,
    /// The registers that a function keeps for its caller, and those that it may overwrite.
    pub preserved: Vec<u64>,
    pub scratch: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    EndingThread,
    EndingProcess,
    /// What an allocator does to get memory, or to return it.
    Mapping,
    Other,
}

impl Doing {
    /// Takes the numbers of `exit` and `exit_group`, and of the calls that change mappings.
    pub(super) fn of(number: u64, exits: [u64; 2], mapping: [u64; 5]) -> Option<(i64, Self)> {
        let doing = match () {
            () if number == exits[0] => Self::EndingThread,
            () if number == exits[1] => Self::EndingProcess,
            () if mapping.contains(&number) => Self::Mapping,
            () => Self::Other,
        };
        Some((number.try_into().ok()?, doing))
    }
}

impl Stopped {
    /// Forgets a system call that its code shows it not to be in. `code` reads an instruction.
    pub fn checked(mut self, code: impl Fn(u64) -> Option<u32>) -> Self {
        if let Some((call, places)) = self.proof.take() {
            self.system_call.take_if(|_| !places.map(code).contains(&Some(call)));
        }
        self
    }

    pub fn doing(&self) -> Option<Doing> {
        self.system_call.map(|(_, doing)| doing)
    }

    /// Whether a thread in its exit stop goes with its whole process, rather than ending itself.
    pub fn exits_with_all(&self) -> bool {
        self.doing() != Some(Doing::EndingThread)
    }
}
