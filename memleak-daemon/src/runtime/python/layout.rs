//! Where each version of CPython keeps what memleak reads. All are offsets in bytes.

/// In every object.
pub const CLASS: u64 = 8;
pub const LENGTH: u64 = 16;
/// In a class: the size of its instances.
pub const BASIC_SIZE: u64 = 32;
/// In a thread's state.
pub const NEXT_THREAD: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub minor: u8,
    /// Of the main interpreter in `_PyRuntime`; and in that, of its threads and of whether its
    /// collector runs. From 3.13 on, the file itself gives these.
    pub interpreter: u64,
    pub first_thread: u64,
    pub collects: u64,
    pub thread: Thread,
    pub frame: Frame,
    pub code: Code,
    /// In a function.
    pub function_code: u64,
    pub closure: u64,
    pub defaults: u64,
    /// In a class: the keys that its instances' attributes share.
    pub shared_keys: u64,
    /// The size of the header of an ASCII string, and of any other.
    pub text: (u64, u64),
    pub tuple_items: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Thread {
    pub id: u64,
    /// Of its innermost frame, or of a record that has that at `through`.
    pub frame: u64,
    pub through: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub caller: u64,
    pub code: u64,
    pub position: u64,
    pub mark: Option<u64>,
    pub locals: u64,
    /// Of the frame in a generator or a coroutine, unless it is an object of its own.
    pub in_generator: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Code {
    /// Its function's name follows.
    pub file: u64,
    pub first_line: u64,
    pub lines: u64,
    /// The tuples of the names of its variables, and of one that ends with its free variables.
    pub locals: u64,
    pub free: u64,
    /// Zero if they are an object of their own, and a position is an index.
    pub instructions: u64,
}

const V9: Layout = Layout {
    minor: 9,
    interpreter: 40,
    first_thread: 8,
    collects: 628,
    thread: Thread { id: 176, frame: 24, through: None },
    frame: Frame {
        caller: 24,
        code: 32,
        position: 104,
        mark: None,
        locals: 360,
        in_generator: None,
    },
    code: Code { file: 104, first_line: 40, lines: 120, locals: 72, free: 80, instructions: 0 },
    function_code: 16,
    closure: 48,
    defaults: 32,
    shared_keys: 864,
    text: (48, 72),
    tuple_items: 24,
};

const V10: Layout = Layout {
    minor: 10,
    frame: Frame { position: 96, locals: 352, ..V9.frame },
    function_code: 48,
    closure: 72,
    defaults: 56,
    shared_keys: 872,
    ..V9
};

const V11: Layout = Layout {
    minor: 11,
    interpreter: 48,
    first_thread: 16,
    collects: 660,
    thread: Thread { id: 152, frame: 56, through: Some(8) },
    frame: Frame {
        caller: 48,
        code: 32,
        position: 56,
        mark: Some(68),
        locals: 72,
        in_generator: Some(80),
    },
    code: Code { file: 112, first_line: 72, lines: 136, locals: 96, free: 96, instructions: 184 },
    ..V10
};

const V12: Layout = Layout {
    minor: 12,
    first_thread: 72,
    collects: 124,
    thread: Thread { id: 136, frame: 56, through: Some(0) },
    frame: Frame { caller: 8, code: 0, mark: Some(70), in_generator: Some(72), ..V11.frame },
    code: Code { first_line: 68, instructions: 192, ..V11.code },
    shared_keys: 880,
    text: (40, 56),
    ..V11
};

const V13: Layout = Layout {
    minor: 13,
    thread: Thread { id: 152, frame: 72, through: None },
    code: Code { instructions: 200, ..V12.code },
    ..V12
};

const V14: Layout = Layout {
    minor: 14,
    frame: Frame { mark: Some(74), locals: 80, ..V13.frame },
    code: Code { instructions: 208, ..V13.code },
    tuple_items: 32,
    ..V13
};

impl Layout {
    /// `runtime` gives the word at an offset in `_PyRuntime`, as the file has it.
    pub fn of(minor: u8, runtime: impl Fn(u64) -> Option<u64>) -> Option<Self> {
        let layout = [V9, V10, V11, V12, V13, V14].into_iter().find(|it| it.minor == minor)?;
        if minor < 13 {
            return Some(layout);
        }
        // These move between patch releases, so `_PyRuntime` begins with a table of them.
        let offset = |at| runtime(at).filter(|&offset| offset < 1 << 24);
        let collector = offset(if minor == 13 { 80 } else { 88 })?;
        let (interpreter, first_thread) = (offset(40)? + 8, offset(72)?);
        Some(Self { interpreter, first_thread, collects: collector + 12, ..layout })
    }
}
