// Allocates and frees on command, and times it. With -DOPERATOR_NEW it calls C++'s operators.
//
// run MS FRAMES         pairs flat out, under a stack this deep: answers "PAIRS NANOSECONDS"
// run MS FRAMES RATE    the same, at this many a second
// hold BLOCKS           allocates blocks and keeps them: answers "BLOCKS NANOSECONDS"
#include "clock.h"
#include "steer.h"

enum { SIZE = 64, PAIRS_PER_LOOK = 200 };
// What lies below `descend`: main, two frames of libc, and _start.
enum { OUTER_FRAMES = 4 };

#ifdef OPERATOR_NEW
void *allocate(size_t size) __asm__("_Znwm");
void sized_delete(void *block, size_t size) __asm__("_ZdlPvm");
#define release(block) sized_delete(block, SIZE)
#else
#define allocate malloc
#define release free
#endif

SITE static size_t pairs(uint64_t length, size_t rate) {
    size_t done = 0;
    for (uint64_t start = now(); now() - start < length; done += PAIRS_PER_LOOK) {
        if (rate) sleep_until(start + done * SECOND / rate);
        for (size_t left = opaque(PAIRS_PER_LOOK); left; left--) release(keep(allocate(SIZE)));
    }
    return done;
}

SITE static size_t descend(size_t frames, uint64_t length, size_t rate) {
    if (frames <= OUTER_FRAMES + 2) return opaque(pairs(length, rate));
    return opaque(descend(frames - 1, length, rate));
}

SITE static size_t hold(size_t blocks) {
    for (size_t left = blocks; left; left--) REQUIRE(keep(allocate(SIZE)));
    return blocks;
}

int main(void) {
    say("ready");
    while (next_command()) {
        REQUIRE(command_is("run") || command_is("hold"));
        uint64_t start = now();
        size_t done = command_is("hold")
                          ? hold(argument(1))
                          : descend(argument(2), argument(1) * MILLISECOND, argument(3));
        say("%zu %zu", done, (size_t)(now() - start));
    }
}
