// A service with leaks that can be switched on.
//   leak COUNT SIZE   forgets blocks at once
//   drip SIZE         forgets a block every 5 ms from then on
//   seep SIZE         the same, from another function
//   gather SIZE       the same, but a global keeps them in a list
//   rest              ends the growth of `gather`
//   map SIZE          the same, with mappings
//   hoard SIZE        touches SIZE more of the heap every 5 ms, and frees it to an allocator that keeps it
//   sites COUNT       forgets a block from each of COUNT stacks, up to 1,024
//   hog               allocates until it is killed
//   hold              keeps a block of text in a global, and answers with its address
//   rename            takes a name that is unfit for a label or a terminal
//   fork              starts a child that leaks, and answers with its PID
//   exec              runs itself again
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "clock.h"
#include "steer.h"

char *volatile held_text;
void *volatile gathered;
volatile int is_resting;

SITE void leak_blocks(size_t count, size_t size) {
    while (count--) memset(keep(malloc(size)), 1, size);
}

// By the clock, so that a busy machine doesn't bend the growth.
SITE void *drip_blocks(void *size) {
    for (uint64_t due = now();; sleep_until(due += 5 * MILLISECOND))
        memset(keep(malloc((size_t)size)), 1, (size_t)size);
}

SITE void *seep_blocks(void *size) {
    for (uint64_t due = now();; sleep_until(due += 5 * MILLISECOND))
        memset(keep(malloc((size_t)size)), 2, (size_t)size);
}

SITE void *gather_blocks(void *size) {
    for (uint64_t due = now(); !is_resting; sleep_until(due += 5 * MILLISECOND)) {
        void **block = memset(keep(malloc((size_t)size)), 5, (size_t)size);
        *block = gathered;
        gathered = block;
    }
    return NULL;
}

SITE void *map_pages(void *size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    for (uint64_t due = now();; sleep_until(due += 5 * MILLISECOND))
        memset(keep(mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, flags, -1, 0)), 3, (size_t)size);
}

SITE void *hoard_memory(void *size) {
    size_t step = (size_t)size, total = step;
    for (uint64_t due = now();; sleep_until(due += 5 * MILLISECOND)) {
        char *block = keep(malloc(total += step));
        free((char *)keep(memset(block + total - step, 4, step)) - (total - step));
    }
}

// Each bit of `path` chooses between two calls, so each path is a stack of its own.
SITE void *branch(size_t path, int depth) {
    if (!depth) return keep(malloc(64));
    if (path & 1) return keep(branch(path >> 1, depth - 1));
    void *block = branch(path >> 1, depth - 1);
    __asm__ volatile("nop" : "+r"(block));
    return block;
}

SITE void hog_memory(void) {
    for (;; usleep(500)) memset(keep(malloc(100000)), 1, 100000);
}

SITE void hold_text(void) { held_text = strcpy(keep(malloc(64)), "swordfish"); }

static void start(void *(*function)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, (void *)argument(1));
}

static void hoard(void) {
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    start(hoard_memory);
}

static int start_child(void) {
    int child = fork();
    if (child) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    drip_blocks((void *)100);
    return 0;
}

int main(int count, char **words) {
    say("ready");
    while (next_command()) {
        if (command_is("hold")) {
            hold_text();
            say("%p", held_text);
            continue;
        }
        if (command_is("fork")) {
            say("%d", start_child());
            continue;
        }
        if (command_is("leak")) leak_blocks(argument(1), argument(2));
        else if (command_is("drip")) start(drip_blocks);
        else if (command_is("seep")) start(seep_blocks);
        else if (command_is("gather")) start(gather_blocks);
        else if (command_is("rest")) is_resting = 1;
        else if (command_is("map")) start(map_pages);
        else if (command_is("hoard")) hoard();
        else if (command_is("sites")) for (size_t n = argument(1); n--;) branch(n, 10);
        else if (command_is("hog")) hog_memory();
        else if (command_is("rename")) prctl(PR_SET_NAME, "a\"\\\n) \x1b[31m\xff}");
        else if (command_is("exec")) execv(words[0], words);
        else return 2;
        say("ok");
    }
}
