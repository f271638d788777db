// Each command keeps a block of a random size from each of 1,834 stacks.
#include "steer.h"

// Each bit of `path` chooses between two calls, so each path is a stack of its own.
SITE void *branch(size_t path, int depth) {
    if (!depth) return keep(malloc(1 + rand() % 1000));
    if (path & 1) return keep(branch(path >> 1, depth - 1));
    void *block = branch(path >> 1, depth - 1);
    __asm__ volatile("nop" : "+r"(block));
    return block;
}

int main(void) {
    say("ready");
    while (next_command()) {
        for (size_t path = opaque(1834); path--; usleep(50)) branch(path, 11);
        say("ok");
    }
}
