// Has leaked before anyone looks, in ways that only a scan tells apart.
//
//   hold N            N sessions in the global `server`, each with a body
//   lose N SIZE       N orphans of that size or more, to which nothing points
//   ring N            a cycle of N links, to which nothing points
//   ghost N           N haunts, to which only freed blocks point
//   churn THREADS N   each new thread keeps N parcels, and replaces and moves them for ever
//   crash [BYTES]     aborts, with a core of at most that size
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>

#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#include "steer.h"

// What the allocators leave in a block must not decide a test, so every byte is written.
struct Object {
    virtual ~Object() {}
    static void *operator new(size_t size) { return keep(calloc(1, size)); }
    static void operator delete(void *block) { free(block); }
};

struct Session : Object {
    long id = 0;
    void *body = calloc(1, 72);
};
struct Orphan : Object {};
struct Haunt : Object {};
struct Link : Object {
    Link *next = this;
};
struct Parcel : Object {
    explicit Parcel(size_t size) : contents(calloc(1, size)) {}
    ~Parcel() override { free(contents); }
    void *contents;
};

struct Server {
    long port = 80;
    std::vector<Session *> sessions;
} server;

static sem_t started;

SITE static void lose(size_t count, size_t size) {
    while (count--) keep(::new (calloc(1, std::max(size, sizeof(Orphan)))) Orphan);
}

SITE static void ring(size_t count) {
    Link *first = new Link;
    while (--count) {
        Link *link = new Link;
        link->next = std::exchange(first->next, link);
    }
}

SITE static void ghost(size_t count) {
    void **last = nullptr;
    while (count--) {
        void **holder = static_cast<void **>(calloc(1, 400));
        holder[20] = last;
        holder[30] = new Haunt;
        last = static_cast<void **>(keep(holder));
    }
    while (last) free(std::exchange(last, static_cast<void **>(last[20])));
}

static void *churn(void *count) {
    std::vector<Parcel *> parcels(reinterpret_cast<size_t>(count));
    unsigned seed = gettid();
    auto any = [&]() -> Parcel *& { return parcels[rand_r(&seed) % parcels.size()]; };
    auto make = [&] { return new Parcel(1 + rand_r(&seed) % 600); };
    for (auto &parcel : parcels) parcel = make();
    sem_post(&started);
    for (size_t round = 1;; round++) {
        for (int n = 0; n < 50; n++) {
            delete std::exchange(any(), make());
            std::swap(any(), any());
        }
        if (round % 256 == 0) parcels = std::vector<Parcel *>(parcels.rbegin(), parcels.rend());
        usleep(1000);
    }
}

SITE static void obey() {
    size_t first = argument(1), second = argument(2);
    if (command_is("hold")) {
        while (first--) server.sessions.push_back(new Session);
    } else if (command_is("lose")) {
        lose(first, second);
    } else if (command_is("ring")) {
        ring(first);
    } else if (command_is("ghost")) {
        ghost(first);
    } else if (command_is("churn")) {
        while (first--) {
            pthread_t thread;
            REQUIRE(!pthread_create(&thread, nullptr, churn, reinterpret_cast<void *>(second)));
            while (sem_wait(&started)) {}
        }
    } else {
        REQUIRE(command_is("crash"));
        rlimit limit;
        REQUIRE(!getrlimit(RLIMIT_CORE, &limit));
        limit.rlim_cur = first ? first : limit.rlim_max;
        REQUIRE(!setrlimit(RLIMIT_CORE, &limit));
        abort();
    }
}

SITE static void wipe_stack() {
    char frames[32 << 10];
    explicit_bzero(frames, sizeof frames);
}

int main() {
    sem_init(&started, 0, 0);
    say("ready");
    while (next_command()) {
        obey();
        wipe_stack();
        say("ok");
    }
    _exit(0);
}
