// Stands for a test suite that runs for four seconds. With "tidy", it frees everything as it ends.
#include <time.h>

#include "steer.h"

SITE static void *open_fixture(void) { return keep(malloc(4096)); }

int main(int argc, char **argv) {
    static void *fixtures[200];
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (size_t n = 0; n < opaque(200); n++) {
        fixtures[n] = open_fixture();
        // By the clock, so that a busy machine doesn't bend the growth.
        due.tv_sec += (due.tv_nsec += 20000000) / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    for (size_t n = 0; argc > 1 && !strcmp(argv[1], "tidy") && n < 200; n++) free(fixtures[n]);
    return 0;
}
