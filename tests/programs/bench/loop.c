// A flat-out malloc loop on THREADS threads, which notes the time after each equal unit of work.
//
// `run MS` answers with those times, a thread's separated by spaces and threads by commas.
#define _GNU_SOURCE
#include <pthread.h>

#include "clock.h"
#include "steer.h"

enum { MAX_THREADS = 16, MAX_TICKS = 1 << 20, PAIRS_PER_UNIT = 16384 };

static struct worker {
    pthread_t thread;
    size_t count;
    uint64_t ticks[MAX_TICKS];
} workers[MAX_THREADS];
static uint64_t end;

static void *work(void *own) {
    struct worker *worker = own;
    // A core for each thread, where there are enough, so that twins share them evenly.
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET((worker - workers) % sysconf(_SC_NPROCESSORS_ONLN), &core);
    sched_setaffinity(0, sizeof core, &core);
    worker->ticks[0] = now();
    worker->count = 1;
    do {
        for (size_t left = PAIRS_PER_UNIT; left; left--) free(keep(malloc(64)));
        worker->ticks[worker->count++] = now();
    } while (worker->ticks[worker->count - 1] < end && worker->count < MAX_TICKS);
    return NULL;
}

int main(int count, char **words) {
    int threads = count == 2 ? atoi(words[1]) : 0;
    REQUIRE(threads > 0 && threads <= MAX_THREADS);
    struct worker *last = workers + threads - 1;
    say("ready");
    while (next_command()) {
        end = now() + argument(1) * MILLISECOND;
        for (struct worker *each = workers; each <= last; each++) {
            REQUIRE(!pthread_create(&each->thread, NULL, work, each));
        }
        for (struct worker *each = workers; each <= last; each++) pthread_join(each->thread, NULL);
        for (struct worker *each = workers; each <= last; each++) {
            for (size_t tick = 0; tick < each->count; tick++) printf("%lu ", each->ticks[tick]);
            putchar(each == last ? '\n' : ',');
        }
        fflush(stdout);
    }
}
