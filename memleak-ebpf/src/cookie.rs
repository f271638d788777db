//! How a program learns which probe it runs for.

pub use source::cookie;

#[cfg(not(feature = "basic"))]
mod source {
    use aya_ebpf::helpers::bpf_get_attach_cookie;
    use memleak_common::Cookie;

    use crate::regs::Regs;

    #[inline(always)]
    pub fn cookie(context: *mut Regs) -> Option<Cookie> {
        // SAFETY: the helper takes this program's context.
        Some(Cookie(unsafe { bpf_get_attach_cookie(context.cast()) }))
    }
}

/// Each probe has a relay of its own, which leaves the cookie and jumps to the real program.
#[cfg(feature = "basic")]
mod source {
    use aya_ebpf::{
        helpers::{bpf_get_current_pid_tgid, generated::bpf_tail_call},
        macros::map,
        maps::{PerCpuArray, ProgramArray},
    };
    use memleak_common::{Cookie, RELAYED_COOKIE, Word};

    use crate::regs::Regs;

    /// A newer kernel may let another thread run in between, so each has a place by its id.
    const PLACES: u32 = 4096;

    #[map]
    static COOKIES: PerCpuArray<Word> = PerCpuArray::with_max_entries(PLACES, 0);
    /// `call_entry` and `call_return`.
    #[map]
    static PROGRAMS: ProgramArray = ProgramArray::with_max_entries(2, 0);

    #[inline(always)]
    pub fn cookie(_: *mut Regs) -> Option<Cookie> {
        place().map(|cookie| Cookie(cookie.get()))
    }

    #[inline(always)]
    fn place() -> Option<&'static Word> {
        COOKIES.get(bpf_get_current_pid_tgid() as u32 % PLACES)
    }

    #[inline(always)]
    fn relay(context: *mut Regs, program: u32) -> u32 {
        if let Some(cookie) = place() {
            cookie.set(RELAYED_COOKIE);
            // SAFETY: the helper takes this program's context, and a map of programs.
            unsafe {
                bpf_tail_call(context.cast(), (&raw const PROGRAMS).cast_mut().cast(), program)
            };
        }
        0
    }

    #[unsafe(no_mangle)]
    #[unsafe(link_section = "uprobe")]
    fn relay_entry(context: *mut Regs) -> u32 {
        relay(context, 0)
    }

    #[unsafe(no_mangle)]
    #[unsafe(link_section = "uprobe")]
    fn relay_return(context: *mut Regs) -> u32 {
        relay(context, 1)
    }
}
