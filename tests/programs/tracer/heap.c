// Every standard way to allocate, fail to, and free. `run` does each once, at a site of its own.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>

#include "steer.h"

#define MIB (1 << 20)
#define HUGE opaque((size_t)1 << 62)

// Volatile, so that the compiler cannot fold the calls that take it.
static void *volatile null;

SITE void by_malloc(void) {
    for (size_t i = 0; i < opaque(10); i++) {
        void *block = keep(malloc(100));
        if (i < opaque(3)) free(block);
    }
}
SITE void by_calloc(void) { keep(calloc(7, 30)); }
SITE void by_aligned_alloc(void) { keep(aligned_alloc(128, 512)); }
SITE void by_memalign(void) { keep(memalign(256, 700)); }
SITE void by_valloc(void) { keep(valloc(900)); }
SITE void by_strdup(void) { keep(strdup(keep("eleven long"))); }
SITE void of_no_bytes(void) { keep(malloc(opaque(0))); }
SITE void by_posix_memalign(void) {
    void *block;
    REQUIRE(posix_memalign(keep(&block), 64, 300) == 0);
}
SITE void aligned_and_freed(void) { free(keep(aligned_alloc(4096, 8192))); }

SITE void failing(void) {
    REQUIRE(!keep(malloc(HUGE)));
    REQUIRE(!keep(calloc(HUGE, 1)));
    REQUIRE(!keep(calloc(HUGE, HUGE)));
    REQUIRE(!keep(realloc(null, HUGE)));
    void *untouched = &untouched;
    REQUIRE(posix_memalign(keep(&untouched), opaque(3), 100) != 0);
    REQUIRE(posix_memalign(keep(&untouched), 64, HUGE) != 0);
    free(null);
}

SITE void *before_failed_realloc(void) { return keep(malloc(111)); }
SITE void failing_realloc(void *block) { REQUIRE(!keep(realloc(block, HUGE))); }
SITE void *before_overflow(void) { return keep(malloc(112)); }
// The product wraps round to zero, which must not be taken for a free.
SITE void failing_reallocarray(void *block) { REQUIRE(!keep(reallocarray(block, HUGE, 4))); }
SITE void realloc_of_null(void) { keep(realloc(null, 222)); }
SITE void *before_realloc_to_zero(void) { return keep(malloc(333)); }
SITE void realloc_to_zero(void *block) { free(keep(realloc(block, opaque(0)))); }
SITE void *before_growing(void) { return keep(malloc(50)); }
SITE void growing(void *block) { keep(realloc(block, 5000)); }
SITE void *before_shrinking(void) { return keep(malloc(48)); }
SITE void shrinking(void *block) { keep(realloc(block, 40)); }
SITE void *before_reallocarray(void) { return keep(malloc(60)); }
SITE void by_reallocarray(void *block) { keep(reallocarray(block, 9, 50)); }
SITE void resizing_an_older_block(void *block) { keep(realloc(block, 6000)); }

SITE void large(void) { keep(malloc(64 * MIB)); }
SITE void large_and_freed(void) { free(keep(malloc(48 * MIB))); }
SITE void *before_growing_large(void) { return keep(malloc(40 * MIB)); }
SITE void growing_large(void *block) { keep(realloc(block, 80 * MIB)); }

// Makes the allocator map memory for itself, which it then keeps.
SITE void filling_arenas(void) {
    static void *blocks[500];
    for (size_t i = 0; i < opaque(500); i++) blocks[i] = keep(malloc(60000));
    for (size_t i = 0; i < 500; i++) free(blocks[i]);
}

static sem_t started, finished;
static void *handed_over;

SITE void *freed_by_another_thread(void) { return keep(malloc(444)); }

static void *other_thread(void *unused) {
    sem_post(&finished);
    sem_wait(&started);
    free(handed_over);
    filling_arenas();
    sem_post(&finished);
    for (;;) pause();
    return unused;
}

int main(void) {
    void *older[] = {keep(malloc(1000)), keep(malloc(2000))};
    pthread_t thread;
    sem_init(&started, 0, 0);
    sem_init(&finished, 0, 0);
    pthread_create(&thread, NULL, other_thread, NULL);
    sem_wait(&finished);
    say("ready");
    if (!next_command()) return 2;

    by_malloc();
    by_calloc();
    by_aligned_alloc();
    by_memalign();
    by_valloc();
    by_strdup();
    of_no_bytes();
    by_posix_memalign();
    aligned_and_freed();
    failing();
    failing_realloc(before_failed_realloc());
    failing_reallocarray(before_overflow());
    realloc_of_null();
    realloc_to_zero(before_realloc_to_zero());
    growing(before_growing());
    shrinking(before_shrinking());
    by_reallocarray(before_reallocarray());
    free(older[0]);
    resizing_an_older_block(older[1]);
    large();
    large_and_freed();
    growing_large(before_growing_large());
    handed_over = freed_by_another_thread();
    sem_post(&started);
    sem_wait(&finished);

    say("ok");
    next_command();
}
