// Stands for a test suite that runs for two seconds. With "tidy", it frees everything as it ends.
#include "steer.h"

SITE static void *open_fixture(void) { return keep(malloc(4096)); }

int main(int argc, char **argv) {
    static void *fixtures[200];
    for (size_t n = 0; n < opaque(200); n++) {
        fixtures[n] = open_fixture();
        usleep(10000);
    }
    for (size_t n = 0; argc > 1 && !strcmp(argv[1], "tidy") && n < 200; n++) free(fixtures[n]);
    return 0;
}
