// Holds blocks in the ways that differ between architectures, and loses some beside them.
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>

#include "steer.h"

enum { COUNT = 200 };

void *tagged[COUNT];
__thread void *own[COUNT];
static sem_t filled;

// arm64 ignores the top byte of an address.
static void *with_tag(void *block) {
#ifdef __aarch64__
    block = (void *)((uintptr_t)block | (uintptr_t)0xb4 << 56);
#endif
    return memset(block, 1, 8);
}

SITE static void lose(void) {
    for (int n = 0; n < COUNT; n++) keep(calloc(1, 1200));
}

SITE static void *work(void *unused) {
    void *local[COUNT];
    for (int n = 0; n < COUNT; n++) own[n] = calloc(1, 600), local[n] = calloc(1, 900);
    keep(local);
    sem_post(&filled);
    for (;;) pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int n = 0; n < COUNT; n++) tagged[n] = with_tag(calloc(1, 300));
    lose();
    sem_init(&filled, 0, 0);
    REQUIRE(!pthread_create(&thread, NULL, work, NULL));
    sem_wait(&filled);
    say("ready");
    while (next_command()) abort();
}
