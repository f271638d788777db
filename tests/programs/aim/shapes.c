// Too busy to be traced continuously, with a leak of the shape that its argument names.
//
// rare        A path that few requests take drops a block.
// pointer     The same, by a call through a pointer in a structure.
// joined      The same, by a call whose next instruction another path jumps to.
// structure   That path drops a block that has three parts, one of them with a part of its own.
// shared      Two busy callers get blocks of one size from a wrapper, and one now and then forgets.
// twins       The same, but the blocks of the two look alike, and the one that frees is the busier.
//
//   calm      stops the requests that leak nothing
//   storm     has every request take the rare path many times, and free what it gets
//   fork      starts a child that waits, and answers with its id
#include <pthread.h>
#include <sys/prctl.h>

#include "clock.h"
#include "steer.h"

enum { SIZE = 200, REQUESTS = 200, TEMPORARIES = 8 };

struct parts {
    char *name, *body;
    struct parts *inner;
};

static const char *shape;
static volatile int is_calm, storms;
static size_t served;
static struct hooks {
    size_t unused;
    void *(*allocate)(size_t);
} *volatile hooks;

static void *filled(void *block, size_t size, int byte) {
    REQUIRE(block);
    memset(block, byte, size);
    return keep(memcpy(block, &served, sizeof served));
}

SITE static void *obtain(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

SITE static void rare(int frees) {
    void *block = filled(malloc(SIZE), SIZE, 'r');
    if (frees) free(block);
}

SITE static void pointer(void) { filled(hooks->allocate(SIZE), SIZE, 'p'); }

SITE static void joined(void *block) {
#ifdef __aarch64__
    register void *result __asm__("x0") = block;
    __asm__ volatile("cbnz x0, 1f; mov x0, 200; bl malloc; 1: adr x1, 1b"
                     : "+r"(result)
                     :
                     : "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
                       "x14", "x15", "x16", "x17", "x18", "x30", "v0", "v1", "memory", "cc");
    block = result;
#else
    __asm__ volatile(
        "test %0, %0; jnz 1f; mov $200, %%edi; call malloc@PLT; 1: nop"
        : "+a"(block)
        :
        : "rdi", "rsi", "rdx", "rcx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "memory", "cc");
#endif
    filled(block, SIZE, 'j');
}

SITE static void structure(void) {
    struct parts *whole = calloc(1, SIZE);
    whole->name = filled(malloc(300), 300, 'n');
    whole->body = filled(malloc(400), 400, 'b');
    whole->inner = calloc(1, 500);
    whole->inner->body = filled(malloc(600), 600, 'i');
    keep(whole);
}

SITE static void careful(int byte) { free(filled(obtain(SIZE), SIZE, byte)); }

SITE static void careless(int forgets) {
    void *block = filled(obtain(SIZE), SIZE, 0);
    if (!forgets) free(block);
}

SITE static void temporary(size_t size) { free(keep(obtain(size))); }

static int is(const char *word) { return !strcmp(shape, word); }

static void serve(int fails) {
    static char old[SIZE];
    served += 1;
    for (size_t n = 0; n < TEMPORARIES; n++) temporary(16 + 8 * n);
    for (int n = 0; n < 5 * storms; n++) rare(1);
    if (is("shared") || is("twins")) {
        careless(fails);
        for (int n = 0; n < (is("twins") ? 12 : 1); n++) careful(is("twins") ? 0 : 'c');
    }
    if (is("joined")) joined(fails ? NULL : old);
    if (fails && is("rare")) rare(0);
    if (fails && is("pointer")) pointer();
    if (fails && is("structure")) structure();
}

static void *work(void *unused) {
    for (uint64_t due = now();; sleep_until(due += 10 * MILLISECOND)) {
        size_t count = is_calm ? 1 : REQUESTS, failing = rand() % count;
        for (size_t request = 0; request < count; request++) serve(request == failing);
    }
    return unused;
}

int main(int count, char **words) {
    REQUIRE(count == 2);
    static struct hooks own = {0, malloc};
    shape = words[1], hooks = &own;
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, work, NULL));
    say("ready");
    while (next_command()) {
        is_calm |= command_is("calm"), storms |= command_is("storm");
        pid_t child = command_is("fork") ? fork() : -1;
        if (!child) prctl(PR_SET_PDEATHSIG, 9), pause();
        say("%d", child);
    }
    _exit(0);
}
