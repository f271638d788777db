// Time for the targets, in nanoseconds.
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND 1000000ull
#define SECOND (1000 * MILLISECOND)

static inline uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline void sleep_until(uint64_t moment) {
    struct timespec time = {(time_t)(moment / SECOND), (long)(moment % SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}
