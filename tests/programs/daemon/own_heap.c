// The service, on an allocator whose records memleak does not know. It never reuses memory.
#include <stdatomic.h>

#include "service.c"

#define ARENA (1UL << 30)

static char arena[ARENA] __attribute__((aligned(16)));
static atomic_size_t used;

SITE static void *take(size_t size) {
    size_t start = atomic_fetch_add(&used, (size + 15) & -16UL);
    return size < ARENA && start + size < ARENA ? arena + start : NULL;
}

SITE void *malloc(size_t size) { return keep(take(size)); }
SITE void *calloc(size_t count, size_t size) { return keep(take(count * size)); }
SITE void free(void *block) { keep(block); }

SITE void *realloc(void *old, size_t size) {
    void *block = take(size);
    return block && old ? memmove(block, old, size) : block;
}
