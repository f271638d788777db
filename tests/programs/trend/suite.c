// Stands for a test suite that runs for eight seconds. With "tidy", it frees everything as it ends.

#include "clock.h"
#include "steer.h"

SITE static void *open_fixture(void) { return keep(malloc(4096)); }

int main(int argc, char **argv) {
    static void *fixtures[200];
    uint64_t start = now();
    for (size_t n = 0; n < opaque(200); n++) {
        fixtures[n] = open_fixture();
        // By the clock, so that a busy machine doesn't bend the growth.
        sleep_until(start + (n + 1) * 40 * MILLISECOND);
    }
    for (size_t n = 0; argc > 1 && !strcmp(argv[1], "tidy") && n < 200; n++) free(fixtures[n]);
    return 0;
}
