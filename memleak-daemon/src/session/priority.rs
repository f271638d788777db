//! Lets a thread run ahead of a busy target, where that is permitted. Threads that it starts
//! inherit this.

pub(super) fn hasten() {
    // SAFETY: the call takes no pointers. On Linux it applies to this thread alone.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, -15) };
}

/// For brief work only. Behind many busy threads, even a hastened one can wait 100 ms for its turn.
pub(super) fn go_first() {
    set_policy(libc::SCHED_FIFO, 1);
}

/// Undoes [`go_first`].
pub(super) fn take_turns() {
    set_policy(libc::SCHED_OTHER, 0);
}

fn set_policy(policy: i32, priority: i32) {
    // SAFETY: the kernel reads one `int`, which is all of its `sched_param`.
    unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, policy, &raw const priority) };
}
