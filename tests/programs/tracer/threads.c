// Eight threads that pass blocks to each other, so that addresses are reused across threads.
//   run COUNT   each thread does COUNT rounds, and leaks 48 bytes in every hundredth
//   spin        the threads compute, through the heap, until `stop`
//   stop        answers with the number of rounds that gave a wrong result
#include <pthread.h>
#include <stdatomic.h>

#include "steer.h"

#define THREADS 8
#define SLOTS 4

static pthread_barrier_t barrier;
static _Atomic(void *) slots[SLOTS];
static atomic_size_t rounds, wrong, spun;
static atomic_int spinning;

SITE void *passed_on(void) { return keep(malloc(48)); }
SITE void *resized(void *block) { return keep(realloc(block, 200)); }
SITE void leaked(void) { keep(malloc(48)); }

SITE void exchange(void) {
    for (size_t i = 0; i < rounds; i++) {
        free(atomic_exchange(&slots[i % SLOTS], resized(passed_on())));
        if (i % 100 == 0) leaked();
    }
}

// Sums 1..n in a block that is zeroed, grown and freed: a disturbed register or block shows.
SITE void compute(size_t n) {
    size_t *numbers = keep(calloc(n, sizeof *numbers)), sum = 0;
    for (size_t i = 0; i < n; i++) numbers[i] += i + 1;
    numbers = keep(realloc(numbers, 3 * n * sizeof *numbers));
    for (size_t i = 0; i < n; i++) sum += numbers[i];
    free(numbers);
    free(keep(malloc(n)));
    if (sum != n * (n + 1) / 2) wrong++;
}

static void *work(void *unused) {
    pthread_barrier_wait(&barrier);
    for (;;) {
        pthread_barrier_wait(&barrier);
        exchange();
        // The naps leave the other tests some of the machine.
        for (size_t i = 1; spinning; i++, spun++) i % 16 ? compute(1 + i % 300) : (void)usleep(2000);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) pthread_create(&thread, NULL, work, NULL);
    pthread_barrier_wait(&barrier);
    say("ready");
    while (next_command()) {
        rounds = argument(1);
        spinning = command_is("spin");
        if (!command_is("stop")) pthread_barrier_wait(&barrier);
        if (spinning) {
            while (spun < 100) usleep(1000);
        } else {
            pthread_barrier_wait(&barrier);
            for (int i = 0; i < SLOTS; i++) free(atomic_exchange(&slots[i], NULL));
        }
        say("%zu", (size_t)wrong);
    }
}
