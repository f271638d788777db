// The smallest target.
//   leak COUNT SIZE    allocates blocks and forgets them
//   churn COUNT SIZE   allocates blocks and frees each at once
#include "steer.h"

SITE void leak_blocks(size_t count, size_t size) {
    while (count--) memset(keep(malloc(size)), 1, size);
}

SITE void churn_blocks(size_t count, size_t size) {
    while (count--) free(keep(malloc(size)));
}

int main(void) {
    say("ready");
    while (next_command()) {
        if (command_is("leak")) leak_blocks(argument(1), argument(2));
        else if (command_is("churn")) churn_blocks(argument(1), argument(2));
        else return 2;
        say("ok");
    }
}
