// Spends its processor time in known shares. Each command takes the milliseconds of it to spend.
//
//   split MS      70% in `major` and 30% in `minor`, in turns of uneven length
//   threads MS    the same, with a short-lived thread for each turn
//   allocate MS   in the allocator
//   kernel MS     in system calls
#include <fcntl.h>
#include <pthread.h>
#include <time.h>

#include "steer.h"

static long used(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

// What it overruns in one turn comes off the next. The clock is a system call, so it is seldom read.
static inline __attribute__((always_inline)) void spin(long *owed, long microseconds) {
    long end = used(CLOCK_THREAD_CPUTIME_ID) + *owed + microseconds;
    while ((*owed = end - used(CLOCK_THREAD_CPUTIME_ID)) > 0) {
        for (size_t n = 0; n < 1000000; n++) opaque(n);
    }
}

static long owed[2];

SITE static void major(long microseconds) { spin(&owed[0], 7 * microseconds); }

SITE static void minor(long microseconds) { spin(&owed[1], 3 * microseconds); }

SITE static void *turn(void *unused) {
    long length = 500 + rand() % 1500;
    major(length);
    minor(length);
    return keep(unused);
}

SITE static void allocate(void) {
    for (int n = 0; n < 1000; n++) free(keep(malloc(2000)));
}

SITE static void call_kernel(int file) {
    static char zeros[1 << 20];
    REQUIRE(read(file, zeros, sizeof zeros) > 0);
}

int main(void) {
    int zeros = open("/dev/zero", O_RDONLY);
    say("ready");
    while (next_command()) {
        long end = used(CLOCK_PROCESS_CPUTIME_ID) + 1000 * (long)argument(1);
        while (used(CLOCK_PROCESS_CPUTIME_ID) < end) {
            pthread_t thread;
            if (command_is("split")) turn(NULL);
            if (command_is("allocate")) allocate();
            if (command_is("kernel")) call_kernel(zeros);
            if (command_is("threads")) {
                REQUIRE(!pthread_create(&thread, NULL, turn, NULL) && !pthread_join(thread, NULL));
            }
        }
        say("ok");
    }
}
