// An allocator in source form, so that it can be built with any flags. It never reuses memory.
#include <stdatomic.h>
#include <sys/mman.h>

#include "steer.h"

#define ARENA (1UL << 29)

static char *arena;
static atomic_size_t used, freed;

SITE static void *take(size_t alignment, size_t size) {
    if (size > ARENA) return NULL;
    if (!arena) arena = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t start = (size_t)arena + atomic_fetch_add(&used, size + alignment + sizeof size);
    size_t *block = (size_t *)((start + sizeof size + alignment - 1) & -alignment);
    block[-1] = size;
    return block;
}

void *malloc(size_t size) { return keep(take(16, size)); }
void *memalign(size_t alignment, size_t size) { return take(alignment, size); }
void *aligned_alloc(size_t alignment, size_t size) { return take(alignment, size); }
void *valloc(size_t size) { return take(4096, size); }

void *calloc(size_t count, size_t size) {
    return __builtin_mul_overflow(count, size, &size) ? NULL : take(16, size);
}

int posix_memalign(void **result, size_t alignment, size_t size) {
    if (alignment & (alignment - 1)) return EINVAL;
    void *block = take(alignment, size);
    if (!block) return ENOMEM;
    *result = block;
    return 0;
}

void free(void *block) {
    if (block) freed += ((size_t *)block)[-1];
}

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    if (!block || !old) return block;
    size_t had = ((size_t *)old)[-1];
    memcpy(block, old, had < size ? had : size);
    free(old);
    return block;
}
