// The benchmark's heap: a hash table of chains, linked in random order, and some lost blocks.
//   build COUNT SIZE LOST
#include "steer.h"

struct entry {
    struct entry *next, *other;
};

struct entry **table;

SITE struct entry *make_entry(size_t size) { return memset(keep(malloc(size)), 'x', size); }
SITE void lose(size_t size) { memset(keep(malloc(size)), 'x', size); }

int main(void) {
    say("ready");
    while (next_command()) {
        size_t count = argument(1), size = argument(2), lost = argument(3);
        size_t buckets = count / 4, random = 1;
        table = calloc(buckets, sizeof *table);
        for (size_t i = lost; i < count; i++) {
            random = random * 6364136223846793005 + 1;
            struct entry *entry = make_entry(size), **bucket = &table[(random >> 33) % buckets];
            *entry = (struct entry){*bucket, table[(random >> 9) % buckets]};
            *bucket = entry;
        }
        while (lost--) lose(size);
        say("done");
    }
}
