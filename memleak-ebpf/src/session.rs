//! The programs for uprobe sessions, which decide on entry whether a call needs its return probe.

use aya_ebpf::helpers::bpf_get_func_ip;
use memleak_common::{Cookie, Op};

use crate::{call::Hit, cookie::cookie, entry, regs::Regs, result};

/// What a session program returns on entry. aya's `#[uprobe]` would always return zero.
const TAKE_RETURN: u32 = 0;
const SKIP_RETURN: u32 = 1;

#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
fn call_session(regs: *mut Regs) -> u32 {
    let Some(hit) = Hit::new(regs) else { return SKIP_RETURN };
    // On entry the instruction pointer is the probe's own address.
    // SAFETY: the helper takes this program's context.
    if unsafe { bpf_get_func_ip(regs.cast()) } != hit.regs().pc {
        result::returned(&hit);
    } else if entry::enter(&hit) {
        return TAKE_RETURN;
    }
    SKIP_RETURN
}

/// The benchmarks' floor: the traps of a call that isn't sampled, with no work.
#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
fn empty(_: *mut Regs) -> u32 {
    SKIP_RETURN
}

/// The same for a call that is recorded.
#[unsafe(no_mangle)]
#[unsafe(link_section = "uprobe")]
fn empty_return(regs: *mut Regs) -> u32 {
    let Some(cookie) = cookie(regs) else { return SKIP_RETURN };
    let wanted = cookie.op().is_some_and(Op::has_result) && !cookie.has(Cookie::BY_EXIT);
    if wanted { TAKE_RETURN } else { SKIP_RETURN }
}
