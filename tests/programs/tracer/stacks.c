// Stacks that are hard to walk without frame pointers. Each case leaks a size of its own.
//   run          every case, three times: unwind rules are first learnt, and then used
//   deep COUNT   leaks from COUNT frames down
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "steer.h"

SITE int compare(const void *a, const void *b) {
    keep(malloc(101));
    return *(const int *)a - *(const int *)b;
}
SITE void sorting(void) {
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof *pair, compare);
    keep(pair);
}

SITE void descend(size_t levels) {
    if (levels > 1) descend(levels - 1);
    else keep(malloc(102));
    keep(NULL);
}

static inline __attribute__((always_inline)) void inlined(void) {
    keep(malloc(103)); // line: inlined
}
SITE void inlining(void) {
    inlined(); // line: inlining
}

SITE void below_alloca(void) { keep(malloc(104)); }
SITE void with_alloca(size_t size) {
    keep(alloca(size));
    below_alloca();
    keep(NULL);
}

SITE void with_large_frame(void) {
    char buffer[100000];
    keep(buffer);
    keep(malloc(105));
}

SITE void with_realigned_stack(size_t size) {
    _Alignas(128) char buffer[128];
    keep(buffer);
    keep(alloca(size));
    keep(malloc(106));
}

SITE void on_signal(int number) { keep(malloc(107)); }
SITE void raising(void) {
    raise(SIGUSR1);
    keep(NULL);
}

static sem_t go;
SITE void *older_thread(void *unused) {
    for (size_t i = 0; i < opaque(3); i++) {
        sem_wait(&go);
        keep(malloc(108));
    }
    return unused;
}
SITE void *newer_thread(void *unused) {
    keep(malloc(109));
    return unused;
}

int main(void) {
    pthread_t older, newer;
    signal(SIGUSR1, on_signal);
    sem_init(&go, 0, 0);
    pthread_create(&older, NULL, older_thread, NULL);
    say("ready");
    while (next_command()) {
        if (command_is("deep")) descend(argument(1));
        for (size_t round = 1; command_is("run") && round <= opaque(3); round++) {
            sorting();
            descend(100);
            inlining();
            with_alloca(round * 1000);
            with_large_frame();
            with_realigned_stack(round * 100);
            raising();
            sem_post(&go);
            pthread_create(&newer, NULL, newer_thread, NULL);
            pthread_join(newer, NULL);
            usleep(50000);
        }
        if (command_is("run")) pthread_join(older, NULL);
        say("ok");
    }
}
