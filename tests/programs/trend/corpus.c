// Programs that leak, and programs that only look as if they did. The argument chooses one.
//
// "run MS" starts it, with intervals of that many milliseconds. It says "done" after 40 and carries
// on. It keeps to the clock, catching up if it was starved.
#include <sys/mman.h>
#include <time.h>

#include "steer.h"

enum { STEPS = 20 }; // In an interval.

SITE static void steady(size_t step) { keep(malloc(opaque(1000))); }

SITE static void trickle(size_t step) {
    if (step % 7 == 0) keep(malloc(opaque(24)));
}

SITE static void bursts(size_t step) {
    if (step % (7 * STEPS) != 50) return;
    for (size_t n = opaque(200); n > 0; n--) keep(malloc(128));
}

SITE static void hot_path(size_t step) {
    for (size_t n = opaque(50); n > 0; n--) {
        void *block = keep(malloc(64));
        if (rand() % 100) free(block);
    }
}

SITE static void growing_buffer(size_t step) {
    static void *buffer;
    buffer = keep(realloc(buffer, 500 * (step + 1)));
}

SITE static void mappings(size_t step) {
    if (step % 5 == 0) keep(mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SITE static void starts_late(size_t step) {
    if (step >= 25 * STEPS) keep(malloc(300));
}

SITE static void warm_up(size_t step) {
    if (step < 15 * STEPS) keep(malloc(4000));
}

SITE static void bounded_cache(size_t step) {
    static void *slots[22 * STEPS];
    void **slot = &slots[step % (22 * STEPS)];
    free(*slot);
    *slot = keep(malloc(1000 + rand() % 1000));
}

SITE static void batch(size_t step) {
    static void *blocks[11 * STEPS];
    size_t nth = step % (11 * STEPS);
    for (size_t n = 0; nth == 0 && n < 11 * STEPS; n++) free(blocks[n]);
    blocks[nth] = keep(malloc(2000));
}

SITE static void requests(size_t step) {
    static void *slots[64];
    void **slot = &slots[rand() % 64];
    free(*slot);
    *slot = rand() % 2 ? keep(malloc(100 + rand() % 8000)) : NULL;
}

SITE static void late_large(size_t step) {
    if (step == 30 * STEPS) keep(malloc(opaque(32 << 20)));
}

// Each block comes by one of 1,024 paths.
SITE static void many_stacks_node(size_t path, int depth) {
    if (depth == 0) {
        keep(malloc(200));
    } else if (path & 1) {
        many_stacks_node(path >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        many_stacks_node(path >> 1, depth - 1);
        __asm__ volatile("nop; nop");
    }
}

SITE static void many_stacks(size_t step) { many_stacks_node(step, 10); }

#define ENTRY(name) {#name, name}
static const struct {
    const char *name;
    void (*step)(size_t);
} PROGRAMS[] = {
    ENTRY(steady),   ENTRY(trickle),     ENTRY(bursts),      ENTRY(hot_path),      ENTRY(growing_buffer),
    ENTRY(mappings), ENTRY(starts_late), ENTRY(warm_up),     ENTRY(bounded_cache), ENTRY(batch),
    ENTRY(requests), ENTRY(late_large),  ENTRY(many_stacks),
};

int main(int argc, char **argv) {
    void (*chosen)(size_t) = NULL;
    for (size_t n = 0; argc > 1 && n < sizeof PROGRAMS / sizeof *PROGRAMS; n++) {
        if (!strcmp(argv[1], PROGRAMS[n].name)) chosen = PROGRAMS[n].step;
    }
    REQUIRE(chosen);
    say("ready");
    REQUIRE(next_command() && command_is("run"));
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (size_t step = 0; step < 400 * STEPS; step++) {
        chosen(step);
        if (step == 40 * STEPS) say("done");
        due.tv_nsec += argument(1) * 1000000 / STEPS;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
