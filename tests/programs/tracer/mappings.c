// Mappings as ranges. `run` does each case once, at a site of its own.
#define _GNU_SOURCE
#include <sys/mman.h>

#include "steer.h"

#define PAGE ((size_t)getpagesize())
#define USABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define MAPS(name, pages, protection)                                                   \
    SITE char *name(char *at) {                                                         \
        int flags = ANONYMOUS | (at ? MAP_FIXED : 0);                                   \
        char *start = keep(mmap(at, pages * PAGE, protection, flags, -1, 0));           \
        REQUIRE(start != MAP_FAILED);                                                   \
        return start;                                                                   \
    }

MAPS(whole, 10, USABLE)
MAPS(unmapped, 11, USABLE)
MAPS(holed, 12, USABLE)
MAPS(left, 4, USABLE)
MAPS(middle, 5, USABLE)
MAPS(right, 6, USABLE)
MAPS(reservation, 100, PROT_NONE)
MAPS(committed, 30, USABLE)
MAPS(protected_later, 50, PROT_NONE)
MAPS(overlaid, 20, USABLE)
MAPS(overlay, 7, USABLE)
MAPS(before_failed_munmap, 13, USABLE)
MAPS(before_failed_mremap, 14, USABLE)
MAPS(before_growing, 2, USABLE)
MAPS(before_moving, 3, USABLE)
MAPS(moved_onto, 40, USABLE)
MAPS(before_shrinking, 16, USABLE)

SITE void one_byte(void) { keep(mmap(NULL, 1, USABLE, ANONYMOUS, -1, 0)); }
SITE void failing(void) {
    REQUIRE(mmap(NULL, 1UL << 62, USABLE, ANONYMOUS, -1, 0) == MAP_FAILED);
    REQUIRE(mmap(NULL, PAGE, USABLE, MAP_PRIVATE, -1, 0) == MAP_FAILED);
}
SITE void failing_mremap(char *at) { REQUIRE(mremap(at, 14 * PAGE, 1UL << 46, 0) == MAP_FAILED); }
SITE void growing(char *at) { REQUIRE(mremap(at, 2 * PAGE, 8 * PAGE, 0) == at); }
SITE void shrinking(char *at) { REQUIRE(mremap(at, 16 * PAGE, 15 * PAGE, 0) == at); }
SITE void moving(char *from, char *to) {
    REQUIRE(mremap(from, 3 * PAGE, 9 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

int main(void) {
    char *older = mmap(NULL, 100 * PAGE, PROT_NONE, ANONYMOUS, -1, 0);
    say("ready");
    if (!next_command()) return 2;

    whole(NULL);
    one_byte();
    failing();
    munmap(unmapped(NULL), 11 * PAGE - 100);
    munmap(holed(NULL) + 4 * PAGE, 3 * PAGE);
    committed(reservation(NULL) + 10 * PAGE);
    mprotect(protected_later(NULL) + PAGE, 20 * PAGE, USABLE);
    overlay(overlaid(NULL) + 2 * PAGE);
    REQUIRE(munmap(before_failed_munmap(NULL) + 1, PAGE) != 0);
    failing_mremap(before_failed_mremap(NULL));
    shrinking(before_shrinking(NULL));
    moving(before_moving(NULL), moved_onto(NULL));

    left(older);
    middle(older + 4 * PAGE);
    right(older + 9 * PAGE);
    munmap(older + 3 * PAGE, 8 * PAGE);
    munmap(older + 50 * PAGE, 50 * PAGE);
    growing(before_growing(older + 50 * PAGE));

    say("ok");
    next_command();
}
