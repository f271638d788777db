// Each command leaves 9,000 bytes live from load_table, and 1,000 from copy_name, which is inlined.
#include "steer.h"

static inline __attribute__((always_inline)) void copy_name(void) { keep(malloc(100)); }

SITE void add_user(void) { copy_name(); }

SITE void load_table(void) {
    for (size_t round = opaque(3); round--;) {
        void *table = keep(malloc(9000));
        if (round) free(table);
    }
}

int main(void) {
    say("ready");
    while (next_command()) {
        load_table();
        for (size_t users = opaque(10); users--;) add_user();
        say("ok");
    }
}
