// Control flow that a return probe could break. Each command answers with a count of successes.
//   coroutines   two coroutines, on stacks of their own, take turns to leak 50 times 64 bytes
//   jump         100 times, faults inside the allocator and leaves it by siglongjmp
//   leak         leaks 900 bytes, from deeper in the stack than `jump` ever was
//   confine      installs a seccomp filter that kills on any system call that it does not need
//   patch        overwrites the start of valloc, which it never calls, as a hot patch would
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "steer.h"

static ucontext_t scheduler, coroutines[2];
static int successes;

SITE void coroutine(int self) {
    for (;;) {
        void *held = keep(malloc(500));
        successes += keep(malloc(64)) != NULL;
        free(held);
        swapcontext(&coroutines[self], &scheduler);
    }
}

static void take_turns(void) {
    static char stacks[2][65536];
    for (int i = 0; i < 2; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
    }
    for (int turn = 0; turn < 100; turn++) swapcontext(&scheduler, &coroutines[turn % 2]);
}

static sigjmp_buf landing;
static void on_fault(int number) { siglongjmp(landing, 1); }

// posix_memalign stores its result last, with no lock held, so the heap stays sound.
SITE void jump_out(void) {
    if (sigsetjmp(landing, 1)) successes++;
    else successes -= posix_memalign(keep((void *)8), 64, 64);
}

SITE void leak_from_deeper(void) {
    char padding[8192];
    keep(padding);
    successes += keep(malloc(900)) != NULL;
}

#define ALLOW(call)                                                                              \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static void confine(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(read), ALLOW(write), ALLOW(brk), ALLOW(getrandom), ALLOW(exit_group),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    successes += prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static void patch(void) {
    char *code = keep((void *)valloc);
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *pages = (void *)((size_t)code & -getpagesize());
    REQUIRE(mprotect(pages, 8192, all) == 0);
    memset(code, 0x90, 32);
    successes += mprotect(pages, 8192, PROT_READ | PROT_EXEC) == 0;
}

int main(void) {
    signal(SIGSEGV, on_fault);
    say("ready");
    while (next_command()) {
        successes = 0;
        if (command_is("coroutines")) take_turns();
        if (command_is("leak")) leak_from_deeper();
        if (command_is("confine")) confine();
        if (command_is("patch")) patch();
        for (int i = 0; command_is("jump") && i < 100; i++) jump_out();
        say("%d", successes);
    }
}
