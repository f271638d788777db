// Keeps blocks of mixed sizes in several threads, and says what it and its allocator count.
//
//   fill THREADS N    each new thread allocates N blocks, frees a third of them, and waits
//   churn THREADS N   each new thread keeps N blocks, and replaces one after another for ever
//   hand THREADS N    each new thread adds N blocks to those that `keep` made, and waits
//   leave THREADS N   the same, but it exits
//   keep N SIZE [ALIGNMENT]
//   grow SIZE         reallocates the blocks that `keep` made
//   drop              frees every second one of them
//   gap BYTES         reserves address space, so that later mappings lie far from earlier ones
//   sbrk BYTES        takes memory from under the allocator, and fills it
//   wall              maps a page where the data segment would grow
//   count             "BLOCKS USABLE_BYTES ALLOCATORS_BYTES"; the last is 0 if it doesn't say
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "steer.h"

extern int MallocExtension_GetNumericProperty(const char *, size_t *) __attribute__((weak));
extern int mallctl(const char *, void *, size_t *, void *, size_t) __attribute__((weak));
extern int mi_version(void) __attribute__((weak));

enum { MOST_KEPT = 1 << 23 };

static atomic_size_t blocks, bytes, seeds;
static sem_t done;
static size_t each, kept_count;
static void **kept;

// A table of pointers that is no block itself.
static void **table(size_t count) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void **slots = mmap(NULL, count * sizeof *slots, PROT_READ | PROT_WRITE, flags, -1, 0);
    REQUIRE(slots != MAP_FAILED);
    return slots;
}

static void *counted(void *block, size_t size) {
    REQUIRE(block);
    memset(block, 0x5a, size < 256 ? size : 256);
    blocks++;
    bytes += malloc_usable_size(block);
    return block;
}

static void *uncounted(void *block) {
    blocks--;
    bytes -= malloc_usable_size(block);
    return block;
}

static void *any_block(unsigned *seed) {
    unsigned kind = rand_r(seed) % 1000;
    size_t size = 1 + rand_r(seed) % (kind < 700 ? 120 : kind < 970 ? 1000 : 20000);
    return counted(malloc(size), size);
}

static void *work(void *churns) {
    unsigned seed = ++seeds;
    size_t count = each;
    void **own = table(count);
    for (size_t n = 0; n < count; n++) own[n] = any_block(&seed);
    for (size_t n = 0; n < count && !churns; n++) {
        if (rand_r(&seed) % 3 == 0) free(uncounted(own[n])), own[n] = NULL;
    }
    sem_post(&done);
    while (churns) {
        for (int n = 0; n < 200; n++) {
            void **slot = &own[rand_r(&seed) % count];
            free(uncounted(*slot));
            *slot = any_block(&seed);
        }
        usleep(100);
    }
    while (pause()) {}
    return NULL;
}

static void *hand(void *leaves) {
    unsigned seed = ++seeds;
    REQUIRE(kept_count + each <= MOST_KEPT);
    for (size_t n = 0; n < each; n++) kept[kept_count++] = any_block(&seed);
    sem_post(&done);
    while (!leaves && pause()) {}
    return NULL;
}

static void start(size_t threads, size_t count, void *(*job)(void *), int variant) {
    each = count;
    for (size_t n = 0; n < threads; n++) {
        pthread_t thread;
        REQUIRE(!pthread_create(&thread, NULL, job, variant ? &done : NULL));
        while (sem_wait(&done)) {}
        if (job == hand && variant) pthread_join(thread, NULL);
    }
}

static size_t allocators_bytes(void) {
    size_t figure = 0, length = sizeof figure;
    if (MallocExtension_GetNumericProperty) {
        REQUIRE(MallocExtension_GetNumericProperty("generic.current_allocated_bytes", &figure));
    } else if (mallctl) {
        uint64_t epoch = 1;
        REQUIRE(!mallctl("epoch", NULL, NULL, &epoch, sizeof epoch));
        REQUIRE(!mallctl("stats.allocated", &figure, &length, NULL, 0));
    } else if (!mi_version) {
#ifdef __GLIBC__
// Its successor is missing before 2.33.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        struct mallinfo info = mallinfo();
        figure = (size_t)info.uordblks + info.hblkhd;
#endif
    }
    return figure;
}

static void obey(void) {
    size_t first = argument(1), second = argument(2), third = argument(3);
    if (command_is("fill") || command_is("churn")) {
        start(first, second, work, command_is("churn"));
    } else if (command_is("hand") || command_is("leave")) {
        start(first, second, hand, command_is("leave"));
    } else if (command_is("keep")) {
        REQUIRE(kept_count + first <= MOST_KEPT);
        while (first--) {
            kept[kept_count++] = counted(third ? memalign(third, second) : malloc(second), second);
        }
    } else if (command_is("grow")) {
        for (size_t n = 0; n < kept_count; n++) {
            if (kept[n]) kept[n] = counted(realloc(uncounted(kept[n]), first), first);
        }
    } else if (command_is("drop")) {
        for (size_t n = 0; n < kept_count; n += 2) {
            if (kept[n]) free(uncounted(kept[n])), kept[n] = NULL;
        }
    } else if (command_is("gap")) {
        REQUIRE(mmap(NULL, first, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    } else if (command_is("sbrk")) {
        memset(sbrk(first), 0x77, first);
    } else {
        REQUIRE(command_is("wall"));
        void *end = (void *)(((uintptr_t)sbrk(0) + getpagesize() - 1) & -getpagesize());
        REQUIRE(mmap(end, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == end);
    }
}

int main(void) {
    sem_init(&done, 0, 0);
    kept = table(MOST_KEPT);
    free(keep(malloc(1)));
    say("ready");
    while (next_command()) {
        if (command_is("count")) {
            say("%zu %zu %zu", (size_t)blocks, (size_t)bytes, allocators_bytes());
        } else {
            obey();
            say("ok");
        }
    }
    _exit(0);
}
