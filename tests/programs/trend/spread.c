// Takes memory in each category on request: "parked N", "unjoined N", "heap N", "map N", "shared N"
// and "reserve N", where N counts threads or MiB.
#include <pthread.h>
#include <sys/mman.h>

#include "steer.h"

static pthread_barrier_t started;

static void *work(void *parks) {
    char used[256 << 10];
    memset(keep(used), 1, sizeof used);
    keep(used);
    pthread_barrier_wait(&started);
    while (parks) pause();
    return NULL;
}

static void spawn(size_t count, int parks) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    for (pthread_t thread; count > 0; count--) {
        REQUIRE(!pthread_create(&thread, &attributes, work, (void *)(size_t)parks));
        pthread_barrier_wait(&started);
    }
}

SITE static void fill_heap(size_t bytes) {
    for (size_t n = bytes / 4096; n > 0; n--) keep(memset(keep(malloc(4096)), 1, 4096));
}

SITE static void fill_mapping(size_t bytes, int sharing) {
    keep(memset(mmap(0, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0), 1, bytes));
}

int main(void) {
    pthread_barrier_init(&started, NULL, 2);
    say("ready");
    while (next_command()) {
        size_t bytes = argument(1) << 20;
        if (command_is("parked")) spawn(argument(1), 1);
        if (command_is("unjoined")) spawn(argument(1), 0);
        if (command_is("heap")) fill_heap(bytes);
        if (command_is("map")) fill_mapping(bytes, MAP_PRIVATE);
        if (command_is("shared")) fill_mapping(bytes, MAP_SHARED);
        if (command_is("reserve")) keep(mmap(0, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        say("ok");
    }
}
