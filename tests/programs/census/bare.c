// A program with no allocator at all, when built with -static -nostartfiles.
#include <sys/syscall.h>
#include <unistd.h>

void _start(void) {
    char byte;
    syscall(SYS_write, 1, "ready\n", 6);
    while (syscall(SYS_read, 0, &byte, 1) > 0) {}
    syscall(SYS_exit, 0);
}
