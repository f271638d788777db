// Runs a service that handles requests at a steady rate, with about 35 allocations for each.
//
//   service RATE FATE LEAKS    A RATE of 0 is flat out. About LEAKS blocks leak a second.
//
// healthy      Nothing leaks.
// held, lost   A request's session is put on a list, or dropped, by the clock.
// hot          It is dropped in one request of every so many.
// rare         That request takes a path of its own, which drops a block of the same size.
//
// Requests wait in a queue whose depth varies, and go through a cache of mixed sizes.
//
//   served      how many requests it has handled
//   leaked      how many have leaked
//   leak N      leaks N more at once
//   ticks MS    the time at which each batch of requests ends, for so many milliseconds
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include "clock.h"
#include "steer.h"

enum { KEYS = 20000, DEEPEST = 64, BATCH = 50, MOST_TICKS = 1 << 22 };

static void fill(size_t key);
static void serve(void);
static void leak_one(void);

static const char *fate;
static double rate, leaks, elapsed, tuned;
static volatile size_t served, leaked, owed;
static size_t every;
// Shared memory, which is no part of the growth that memleak judges.
static uint64_t *ticks;
static volatile size_t ticked = MOST_TICKS;

static size_t dice(void) {
    static uint64_t state;
    state = (state ? state : (uint64_t)getpid()) * 6364136223846793005 + 1442695040888963407;
    return state ^ state >> 32;
}

static size_t length(size_t longest) { return 16 + dice() % longest * (dice() % longest) / longest; }

static size_t depth(void) {
    static size_t depth;
    if (served % 256 == 0) depth = dice() % DEEPEST;
    return depth;
}

// Whether this request takes the rare path.
static int fails(void) { return every && *fate == 'r' && dice() % every == 0 && (leaked += 1); }

// Whether the request that is ending is to keep its session.
static int forgets(void) {
    static size_t steady, ended;
    if (!leaks || *fate == 'r') return 0;
    int due = strcmp(fate, "hot") ? steady < leaks * elapsed : every && ++ended >= every;
    return due && !(ended = 0) && ++steady && (leaked += 1);
}

static void *work(void *unused) {
    for (size_t key = 0; key < KEYS; key++) fill(key);
    uint64_t start = now();
    while (served < 5000 || (!rate && now() < start + 500 * MILLISECOND)) serve(), served += 1;
    if (leaks) every = (rate ? rate : served * 1e9 / (now() - start)) / leaks;
    say("ready");
    size_t first = served;
    for (start = now();;) {
        elapsed = (now() - start) / 1e9;
        // The machine may have become busier.
        if (leaks && !rate && elapsed > tuned + 2) {
            every = (served - first) / (elapsed - tuned) / leaks + 1;
            first = served, tuned = elapsed;
        }
        for (int n = 0; n < BATCH && (!rate || served - first < rate * elapsed); n++) serve(), served += 1;
        if (ticked < MOST_TICKS) ticks[ticked] = now(), ticked += 1;
        for (; owed; owed -= 1) leak_one(), leaked += 1;
        if (rate && served - first >= rate * elapsed) usleep(5000);
    }
    return unused;
}

static void tell_ticks(size_t milliseconds) {
    int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE;
    if (!ticks) ticks = (uint64_t *)mmap(NULL, 8 * MOST_TICKS, PROT_READ | PROT_WRITE, flags, -1, 0);
    ticked = 0;
    sleep_until(now() + milliseconds * MILLISECOND);
    for (size_t n = 0, count = ticked; n < count; n++) printf("%lu ", ticks[n] - ticks[0]);
    puts("");
    fflush(stdout);
}

int main(int count, char **arguments) {
    REQUIRE(count == 4);
    rate = atof(arguments[1]), fate = arguments[2];
    leaks = strcmp(fate, "healthy") ? atof(arguments[3]) : 0;
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, work, NULL));
    while (next_command()) {
        if (command_is("leak")) owed = argument(1);
        while (owed) usleep(1000);
        if (command_is("ticks")) tell_ticks(argument(1));
        else say("%zu", command_is("served") ? served : leaked);
    }
    _exit(0);
}
