// Blocks of random sizes, for sampling.
//   COUNT MIN MAX   allocates COUNT blocks, spread evenly over the powers of two from MIN up to
//                   MAX; frees every third; answers with the live and the allocated bytes
// Given any argument, it allocates by `realloc`, which jumps on to `malloc`.
#include "steer.h"

static int resizes;

SITE void *allocate(size_t size) { return keep(resizes ? realloc(keep(NULL), size) : malloc(size)); }

int main(int words, char **unused) {
    resizes = words > 1;
    say("ready");
    while (next_command()) {
        size_t count = argument(0), least = argument(1), live = 0, allocated = 0;
        int octaves = __builtin_ctzl(argument(2) / least);
        for (size_t i = 0; i < count; i++) {
            size_t size = least << (octaves ? random() % octaves : 0);
            if (octaves) size += random() % size;
            void *block = allocate(size);
            allocated += size;
            if (i % 3 == 0) free(block);
            else live += size;
        }
        say("%zu %zu", live, allocated);
    }
}
