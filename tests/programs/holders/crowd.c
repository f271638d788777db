// Exits while threads of the lowest priority spin, so that they are slower to go than the main one.
// Its memory keeps a scan at work meanwhile.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

void *volatile words[1 << 19];

static void *spin(void *unused) {
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    for (;;) {}
    return unused;
}

int main(void) {
    void *block = malloc(64);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) words[i] = block;
    pthread_t thread;
    for (int i = 0; i < 8; i++) {
        if (pthread_create(&thread, NULL, spin, NULL)) abort();
    }
    usleep(50000);
}
