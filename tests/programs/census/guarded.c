// Starts as root, and becomes the user nobody in the way that its argument names.
//   open         lets any of that user's processes read it, even under Yama
//   plain        as any program of that user's
//   undumpable   forbids it
//   setuid       as a program that is setuid to root
//   capable      keeps its capabilities
// Its one command, `lose COUNT`, forgets so many blocks of 1,000 bytes, and keeps one in a global.
#define _GNU_SOURCE
#include <sys/prctl.h>

#include "steer.h"

#define NOBODY 65534

void *volatile kept;

int main(int count, char **words) {
    REQUIRE(count == 2);
    uid_t effective = strcmp(words[1], "setuid") ? NOBODY : 0;
    prctl(PR_SET_KEEPCAPS, !strcmp(words[1], "capable"));
    REQUIRE(!setresgid(NOBODY, NOBODY, NOBODY) && !setresuid(NOBODY, effective, effective));
    prctl(PR_SET_DUMPABLE, effective && strcmp(words[1], "undumpable"));
    if (!strcmp(words[1], "open")) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    kept = malloc(5000);
    say("ready");
    while (next_command()) {
        for (size_t left = argument(1); left--;) memset(keep(malloc(1000)), 1, 1000);
        say("ok");
    }
}
