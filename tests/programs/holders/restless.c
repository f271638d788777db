// A target that a scan could disturb, or be misled by.
//   stir        starts threads that map, unmap, and move pointers about at full speed
//   check       prints how many rounds they have made, having checked the blocks' contents
//   sparse      maps a terabyte and a file, and touches one page of the first
//   resident    prints how many pages of those two are resident
//   fill MIB    fills so much memory with pointers
//   ring        maps 4 MiB of a kernel object, as a device's memory is mapped
//   burst COUNT keeps so many pages, and then allocates faster than a budget allows
//   share       forks a child that only waits, and so shares all pages
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "steer.h"

#define SLOTS 20000
#define WATCHED (64 << 20)

static size_t *_Atomic slots[SLOTS];
static atomic_size_t rounds;
static pthread_mutex_t moving = PTHREAD_MUTEX_INITIALIZER;
static char *sparse[2];

static void *map(size_t size, int file) {
    int flags = MAP_PRIVATE | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0);
    return mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
}

SITE size_t *make_moved(void) { return keep(calloc(1, 64)); }

static void *remap(void *unused) {
    for (;; rounds++) {
        size_t size = 4096 << rounds % 9;
        char *mapped = memset(map(size, -1), 1, size);
        mprotect(mapped, 4096, PROT_NONE);
        munmap(mapped, size);
    }
    return unused;
}

static void *shuffle(void *unused) {
    for (size_t random = 1;; rounds++) {
        random = random * 6364136223846793005 + 1;
        size_t a = (random >> 20) % SLOTS, b = (random >> 40) % SLOTS;
        pthread_mutex_lock(&moving);
        slots[a] = atomic_exchange(&slots[b], slots[a]);
        pthread_mutex_unlock(&moving);
    }
    return unused;
}

static size_t stir(void) {
    for (size_t i = 0; i < SLOTS; i++) *(slots[i] = make_moved()) = i;
    pthread_t thread;
    return pthread_create(&thread, NULL, remap, NULL) + pthread_create(&thread, NULL, shuffle, NULL);
}

static size_t check(void) {
    size_t sum = 0;
    pthread_mutex_lock(&moving);
    for (size_t i = 0; i < SLOTS; i++) sum += *slots[i];
    pthread_mutex_unlock(&moving);
    if (sum != SLOTS * (SLOTS - 1) / 2) abort();
    return rounds;
}

static size_t map_sparse(void) {
    int file = memfd_create("sparse", 0);
    if (ftruncate(file, WATCHED)) abort();
    sparse[0] = map(1ul << 40, -1);
    sparse[1] = map(WATCHED, file);
    madvise(sparse[0], 1ul << 40, MADV_NOHUGEPAGE);
    return sparse[0][40960] = sparse[1][40960] = 1;
}

static size_t resident(void) {
    static unsigned char pages[WATCHED / 4096];
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        mincore(sparse[i], WATCHED, pages);
        for (size_t page = 0; page < sizeof pages; page++) count += pages[page] & 1;
    }
    return count;
}

static size_t fill(size_t size) {
    static void **filled;
    filled = map(size, -1);
    for (size_t i = 0; i < size / 8; i += 64) filled[i] = filled;
    return keep(&filled) != NULL;
}

static size_t ring(void) {
    struct perf_event_attr event = {PERF_TYPE_SOFTWARE, sizeof event, PERF_COUNT_SW_DUMMY};
    int file = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    size_t size = (4 << 20) + 4096;
    volatile char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) return 0;
    for (size_t at = 0; at < size; at += 4096) mapped[at];
    return 1;
}

SITE size_t burst(size_t count) {
    for (size_t i = 0; i < count; i++) {
        memset(keep(malloc(4096)), 1, 4096);
        keep(NULL);
    }
    return count;
}

// The pages alone can fit the budget on a fast machine.
SITE size_t churn(void) {
    for (int i = 0; i < 1000000; i++) free(keep(malloc(16)));
    return 0;
}

static size_t share(void) {
    if (fork()) return 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) pause();
}

int main(void) {
    say("ready");
    while (next_command()) {
        say("%zu", command_is("stir")       ? stir()
                   : command_is("check")    ? check()
                   : command_is("sparse")   ? map_sparse()
                   : command_is("resident") ? resident()
                   : command_is("ring")     ? ring()
                   : command_is("fill")     ? fill(argument(1) << 20)
                   : command_is("burst")    ? (burst(argument(1)), churn())
                                            : share());
    }
}
