//! Takes the stack of whichever target is running when a processor's clock ticks.

use aya_ebpf::{
    bindings::bpf_pidns_info,
    helpers::{
        bpf_get_current_pid_tgid, bpf_get_ns_current_pid_tgid, bpf_get_prandom_u32,
        bpf_ktime_get_ns,
    },
};
use memleak_common::{Cookie, OWN_NAMESPACE, Op, Registers, Tag};

use crate::{
    call::Hit,
    maps::{self, GLOBAL, SLOTS},
    regs::Regs,
    walk::{self, Outcome},
};

/// The context begins with the registers of what was interrupted.
#[unsafe(no_mangle)]
#[unsafe(link_section = "perf_event")]
fn cpu_tick(context: *const Regs) -> u32 {
    let cookie = slot().map(|slot| Cookie(Op::Sample as u64).at(slot as u16, 0));
    if let Some((hit, _)) = cookie.and_then(|cookie| Hit::of(core::ptr::null(), cookie)) {
        sample(&hit, context);
    }
    0
}

/// A daemon inside a PID namespace learns the kernel's id for a process only once that hits a probe.
#[inline(always)]
fn slot() -> Option<u32> {
    // SAFETY: the value is copied at once.
    let find = |id: u32| unsafe { SLOTS.get(id) }.copied();
    find((bpf_get_current_pid_tgid() >> 32) as u32).or_else(|| {
        let [device, inode] = &GLOBAL.get(0)?.namespace;
        let (mut ids, size) = (bpf_pidns_info { pid: 0, tgid: 0 }, size_of::<bpf_pidns_info>());
        // SAFETY: the helper fills `ids`, which has that size.
        let error = unsafe {
            bpf_get_ns_current_pid_tgid(device.get(), inode.get(), &mut ids, size as u32)
        };
        if error == 0 { find(ids.tgid | OWN_NAMESPACE) } else { None }
    })
}

/// If samples cost more than a tick allows, one tick in so many is taken, and stands for them all.
#[inline(always)]
fn sample(hit: &Hit, context: *const Regs) {
    let sampler = &hit.target.sampler;
    let (allowance, cost) = (sampler.allowance.get(), sampler.cost.get());
    if allowance == 0 || hit.target.active.get() == 0 {
        return;
    }
    let ticks = cost / allowance + 1;
    // SAFETY: these helpers have no preconditions.
    let (now, dice) = (|| unsafe { bpf_ktime_get_ns() }, unsafe { bpf_get_prandom_u32() });
    if (u64::from(dice) * ticks) >> 32 != 0 {
        return;
    }
    let event = hit.event(Tag::Sample, 0, 0);
    let mut outcome = Outcome { event, time: now(), detail: ticks, caller: Registers::default() };
    interrupted(context, &mut outcome.caller);
    if outcome.caller.pc >> 63 != 0 {
        return maps::add(&sampler.in_kernel, ticks);
    }
    walk::record(hit, &outcome);
    let spent = now().wrapping_sub(outcome.time);
    sampler.cost.set((7 * cost + spent) / 8);
    maps::add(&sampler.spent, spent);
}

/// Where the thread was in its own code or, if only the context can tell, perhaps in the kernel.
#[inline(always)]
fn interrupted(context: *const Regs, registers: &mut Registers) {
    // SAFETY: the helper gives the current task's registers, which last as the context does.
    let regs = unsafe {
        use aya_ebpf::helpers::{bpf_get_current_task_btf, bpf_task_pt_regs};
        &*match cfg!(feature = "basic") {
            true => context,
            false => bpf_task_pt_regs(bpf_get_current_task_btf()) as *const Regs,
        }
    };
    // A walk takes each address for one that follows its instruction.
    (registers.pc, registers.link) = (regs.pc.wrapping_add(1), regs.link());
    (registers.sp, registers.bp) = (regs.sp, regs.bp);
}
