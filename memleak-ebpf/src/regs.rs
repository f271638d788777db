//! The kernel's `pt_regs`, as far as each architecture's are needed.

pub use machine::*;

#[cfg(not(feature = "aarch64"))]
mod machine {
    use crate::call::read_word;

    /// The bytes that a call puts on the stack.
    pub const PUSHED: u64 = 8;

    #[repr(C)]
    pub struct Regs {
        r15: u64,
        r14: u64,
        r13: u64,
        r12: u64,
        pub bp: u64,
        rbx: u64,
        r11: u64,
        r10: u64,
        r9: u64,
        r8: u64,
        rax: u64,
        rcx: u64,
        rdx: u64,
        rsi: u64,
        rdi: u64,
        system_call: u64,
        pub pc: u64,
        cs: u64,
        pub flags: u64,
        pub sp: u64,
    }

    impl Regs {
        #[inline(always)]
        pub fn first_argument(&self) -> u64 {
            self.rdi
        }

        #[inline(always)]
        pub fn result(&self) -> u64 {
            self.rax
        }

        #[inline(always)]
        pub fn link(&self) -> u64 {
            0
        }

        /// At a function's start or its `ret`, with `sp` as it is there.
        #[inline(always)]
        pub fn return_address(&self, sp: u64) -> Option<u64> {
            read_word(sp)
        }

        /// By their numbers in a cookie.
        #[inline(always)]
        #[rustfmt::skip]
        pub fn file(&self, copy: impl Fn(&u64) -> u64) -> [u64; 16] {
            [
                copy(&self.rax), copy(&self.rcx), copy(&self.rdx), copy(&self.rbx), 1,
                copy(&self.bp), copy(&self.rsi), copy(&self.rdi), copy(&self.r8), copy(&self.r9),
                copy(&self.r10), copy(&self.r11), copy(&self.r12), copy(&self.r13),
                copy(&self.r14), copy(&self.r15),
            ]
        }
    }

    #[inline(always)]
    pub fn untagged(address: u64) -> u64 {
        address
    }
}

#[cfg(feature = "aarch64")]
mod machine {
    /// The bytes that a call puts on the stack.
    pub const PUSHED: u64 = 0;

    #[repr(C)]
    pub struct Regs {
        x: [u64; 29],
        pub bp: u64,
        link: u64,
        pub sp: u64,
        pub pc: u64,
        pub flags: u64,
    }

    impl Regs {
        #[inline(always)]
        pub fn first_argument(&self) -> u64 {
            self.x[0]
        }

        #[inline(always)]
        pub fn result(&self) -> u64 {
            self.x[0]
        }

        #[inline(always)]
        pub fn link(&self) -> u64 {
            self.link
        }

        /// At a function's start or its `ret`, where it is not signed.
        #[inline(always)]
        pub fn return_address(&self, _sp: u64) -> Option<u64> {
            Some(self.link)
        }

        /// By their numbers in a cookie.
        #[inline(always)]
        #[rustfmt::skip]
        pub fn file(&self, copy: impl Fn(&u64) -> u64) -> [u64; 16] {
            let x = |n: usize| copy(&self.x[n]);
            [
                x(0), x(1), x(2), x(3), 1, x(4), x(19), x(20),
                x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(28),
            ]
        }
    }

    /// The processor ignores an address's top byte, where an allocator may keep a tag.
    #[inline(always)]
    pub fn untagged(address: u64) -> u64 {
        address & (u64::MAX >> 8)
    }
}
