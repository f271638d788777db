// Outruns a reader that is stopped.
//   hold          allocates 1000 blocks of 100 bytes
//   drop          frees them
//   churn COUNT   allocates and frees, from 60 frames down so that the events are large
#include "steer.h"

static void *held[1000];

SITE void hold_blocks(void) {
    for (size_t i = 0; i < opaque(1000); i++) held[i] = keep(malloc(100));
}

SITE void churn(size_t levels, size_t count) {
    if (levels) churn(levels - 1, count);
    else while (count--) free(keep(malloc(16 + count % 512)));
    keep(NULL);
}

int main(void) {
    say("ready");
    while (next_command()) {
        if (command_is("hold")) hold_blocks();
        if (command_is("churn")) churn(60, argument(1));
        for (size_t i = 0; command_is("drop") && i < 1000; i++) free(held[i]);
        say("ok");
    }
}
