// Asks for a shadow stack before anything else, as a loader does. It is built with no start files.
#include <sys/syscall.h>

#define ARCH_SHSTK_ENABLE 0x5001

static inline __attribute__((always_inline)) void call(long number, long a, long b, long c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
}

void _start(void) {
    call(SYS_arch_prctl, ARCH_SHSTK_ENABLE, 1, 0);
    call(SYS_write, 1, (long)"done\n", 5);
    call(SYS_exit, 0, 0, 0);
}
