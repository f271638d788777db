// Functions that pass a block on, and others that only have such names. Each site leaks a size of
// its own, for any line of input.
#include "steer.h"

void *kept;
size_t fetched;

SITE void use(void *block) { *static_cast<char *>(block) = 1; }

// A wrapper whose name says nothing, and another around it that adds a header.
extern "C" SITE void *fetch(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    fetched += size;
    return block;
}

extern "C" SITE char *text_of(size_t size) {
    size_t *header = static_cast<size_t *>(fetch(size));
    *header = size;
    return static_cast<char *>(memset(header + 1, 'x', opaque(8)));
}

extern "C" SITE void first_fetcher() { use(fetch(101)); }
extern "C" SITE void second_fetcher() { use(fetch(102)); }
extern "C" SITE void first_text() { use(text_of(103)); }
extern "C" SITE void second_text() { use(text_of(104)); }
extern "C" SITE void third_text() { use(text_of(105)); }

// It has one caller, so it is the better name for its block.
extern "C" SITE void *make_session() { return keep(fetch(106)); }

// It has many callers, but holds on to the block.
extern "C" SITE void *enrol(size_t size) { return kept = malloc(size); }
extern "C" SITE void first_member() { use(enrol(107)); }
extern "C" SITE void second_member() { use(enrol(108)); }
extern "C" SITE void third_member() { use(enrol(109)); }

namespace sdsl {
SITE void build_index() { kept = malloc(110); }
}

struct Cache {
    void *slots;
    SITE void realloc(size_t size) { slots = ::realloc(nullptr, size); }
};

int main() {
    say("ready");
    while (next_command()) {
        first_fetcher(), second_fetcher();
        first_text(), second_text(), third_text();
        use(make_session());
        first_member(), second_member(), third_member();
        sdsl::build_index();
        Cache().realloc(111);
        say("ok");
    }
}
