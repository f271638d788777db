// Allocates flat out, and beside that runs one slow leak and four bounded decoys.
//
//     leaky BLOCKS_PER_SECOND [WORD...]
//
// in-loop       The leak and the decoys run in the hot loop, not on a thread of their own.
// by-work       They are paced by the hot loop's iterations, not by the clock.
// same-size     The decoys' blocks are of the leak's size.
// zeroed, constant, unwritten
//               What leaked blocks hold, in place of a serial number.
//
// Commands: `leaked` answers with the bytes leaked so far; `rest` ends the flat-out allocation.
#include <pthread.h>
#include <stdatomic.h>

#include "clock.h"
#include "steer.h"

enum { LEAK_SIZE = 48, CACHE_SLOTS = 4096, BATCH_BLOCKS = 2000, REQUESTS = 3000 };
// A step is a millisecond, by the clock or at the hot loop's untraced speed.
enum { STEPS_PER_SECOND = 1000, BATCH_PERIOD = 2500, BATCH_LIFE = 1500 };

static int in_loop, by_work, zeroed, constant, unwritten;
static size_t rate, decoy_size, rounds_per_step;
static uint64_t started, steps;
static _Atomic uint64_t rounds, leaked;
static _Atomic int resting;
static void *cache[CACHE_SLOTS], *batch[BATCH_BLOCKS], *requests[REQUESTS];

static size_t random_below(size_t bound) {
    static __thread uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % bound;
}

static void *numbered(size_t size, uint64_t number) {
    uint64_t *block = malloc(size);
    for (size_t word = 0; word < size / 8; word++) block[word] = number;
    return keep(block);
}

SITE static void leak(void) {
    uint64_t *block = keep(zeroed ? calloc(1, LEAK_SIZE) : malloc(LEAK_SIZE));
    if (!zeroed && !unwritten) {
        for (int word = 0; word < LEAK_SIZE / 8; word++) block[word] = constant ? 42 : leaked;
    }
    keep(block);
    leaked++;
}

SITE static void decoy_temporary(size_t serial) { free(numbered(16 + serial % 8 * 16, serial)); }

SITE static void decoy_cache(size_t slot) {
    free(cache[slot]);
    cache[slot] = calloc(1, decoy_size);
}

SITE static void decoy_batch(int fill) {
    for (size_t index = 0; index < BATCH_BLOCKS; index++) {
        free(batch[index]);
        batch[index] = fill ? numbered(decoy_size, index) : NULL;
    }
}

SITE static void decoy_request(uint64_t serial) {
    void *next = numbered(decoy_size, serial);
    free(requests[serial % REQUESTS]);
    requests[serial % REQUESTS] = next;
}

static void step(void) {
    while (leaked < steps * rate / STEPS_PER_SECOND) leak();
    decoy_cache(random_below(CACHE_SLOTS));
    decoy_request(steps);
    size_t phase = steps++ % BATCH_PERIOD;
    if (phase == 0 || phase == BATCH_LIFE) decoy_batch(phase == 0);
}

static void catch_up(void) {
    uint64_t due = by_work ? rounds / rounds_per_step : (now() - started) / MILLISECOND;
    while (steps < due) step();
}

static void work(void) {
    for (size_t serial = 0; serial < opaque(64); serial++) decoy_temporary(serial);
}

static void *hot_loop(void *unused) {
    while (!resting) {
        work();
        rounds++;
        if (in_loop) catch_up();
    }
    return unused;
}

static void *side_thread(void *unused) {
    while (!resting) {
        sleep_until(now() + MILLISECOND);
        catch_up();
    }
    return unused;
}

int main(int count, char **words) {
    REQUIRE(count > 1);
    rate = strtoull(words[1], NULL, 10);
    decoy_size = 200;
    for (char **word = words + 2; *word; word++) {
        if (!strcmp(*word, "in-loop")) in_loop = 1;
        else if (!strcmp(*word, "by-work")) by_work = 1;
        else if (!strcmp(*word, "same-size")) decoy_size = LEAK_SIZE;
        else if (!strcmp(*word, "zeroed")) zeroed = 1;
        else if (!strcmp(*word, "constant")) constant = 1;
        else if (!strcmp(*word, "unwritten")) unwritten = 1;
        else REQUIRE(!"a known word");
    }
    // The decoys start full, as in a program that has been running for a while.
    for (size_t slot = 0; slot < CACHE_SLOTS; slot++) decoy_cache(slot);
    for (size_t serial = 0; serial < REQUESTS; serial++) decoy_request(serial);
    size_t trial = 0;
    for (uint64_t end = now() + 200 * MILLISECOND; now() < end; trial++) work();
    rounds_per_step = trial / 200 + 1;

    started = now();
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, hot_loop, NULL));
    if (!in_loop) REQUIRE(!pthread_create(&thread, NULL, side_thread, NULL));
    say("ready");
    while (next_command()) {
        if (command_is("rest")) resting = 1;
        else REQUIRE(command_is("leaked"));
        say("%zu", (size_t)leaked * LEAK_SIZE);
    }
    _exit(0);
}
