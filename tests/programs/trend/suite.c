// Stands for a test suite that runs for eight seconds, and opens a fixture for each test.
//   leaky   keeps them all
//   tidy    the same, but frees them as it ends
//   lossy   forgets one
//   clean   frees each in turn
// A second argument is the number of tests, of 40 ms each, up to 1,000.

#include "clock.h"
#include "steer.h"

SITE static void *open_fixture(void) { return memset(keep(malloc(4096)), 1, 4096); }

int main(int argc, char **argv) {
    static void *volatile fixtures[1000];
    size_t tests = argc > 2 ? (size_t)atoi(argv[2]) : 200;
    int is_tidy = !strcmp(argv[1], "tidy"), keeps = is_tidy || !strcmp(argv[1], "leaky");
    uint64_t start = now();
    for (size_t n = 0; n < tests; n++) {
        fixtures[n] = open_fixture();
        if (!keeps && (opaque(n) || strcmp(argv[1], "lossy"))) free(fixtures[n]);
        if (!keeps) fixtures[n] = NULL;
        // By the clock, so that a busy machine doesn't bend the growth.
        sleep_until(start + (n + 1) * 40 * MILLISECOND);
    }
    for (size_t n = 0; is_tidy && n < tests; n++) free(fixtures[n]);
    return 0;
}
