// A library to load late. -DNAME and -DFRAME make builds whose code lies alike but unwinds apart.
#include "steer.h"

#ifndef FRAME
#define FRAME 200
#endif

SITE void NAME(size_t size) {
    char buffer[FRAME];
    keep(buffer);
    keep(malloc(size));
}

void enter(size_t size) {
    NAME(size);
    keep(NULL);
}
