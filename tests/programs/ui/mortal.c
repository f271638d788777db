// Keeps ever more orders in a global list, until it is told how to end: "exit STATUS", "crash",
// "exec", which runs cat, or "hog", which allocates until it is killed.
#include <pthread.h>
#include <sys/resource.h>

#include "clock.h"
#include "steer.h"

struct order {
    struct order *next;
    char body[1000];
} *volatile orders;

SITE void take_order(void) {
    struct order *order = memset(keep(malloc(sizeof *order)), 1, sizeof *order);
    order->next = orders;
    orders = order;
}

static void *serve(void *unused) {
    for (uint64_t due = now();; sleep_until(due += 5 * MILLISECOND)) take_order();
    return unused;
}

SITE void hog_memory(void) {
    for (;; usleep(500)) memset(keep(malloc(100000)), 1, 100000);
}

int main(void) {
    pthread_t thread;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pthread_create(&thread, NULL, serve, NULL);
    say("ready");
    while (next_command()) {
        if (command_is("exit")) exit(argument(1));
        if (command_is("crash")) *(volatile int *)keep(NULL) = 1;
        if (command_is("exec")) execlp("cat", "cat", NULL);
        if (command_is("hog")) hog_memory();
    }
}
