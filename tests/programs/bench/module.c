// A module for redis-server that gives each command a session, and leaks one in every so many.
//
//     redis-server --loadmodule module.so FATE EVERY
//
// hot     That command's session is never freed.
// rare    That command takes a path of its own, which drops a block of the same size.
//
// `INFO sessions` counts them.
#include <stdint.h>

#include "steer.h"

struct session {
    size_t number;
    char state[192];
};

// The server hands out its functions by name.
static void *(*Alloc)(size_t);
static void (*Free)(void *);
static void (*SetModuleAttribs)(void *, const char *, int, int);
static const char *(*StringPtrLen)(void *, size_t *);
static void *(*RegisterCommandFilter)(void *, void (*)(void *), int);
static int (*RegisterInfoFunc)(void *, void (*)(void *, int));
static int (*InfoAddSection)(void *, const char *);
static int (*InfoAddFieldULongLong)(void *, const char *, unsigned long long);

static struct session *current;
static size_t commands, every, leaked;
static int is_rare;

SITE static void open_session(void) {
    current = Alloc(sizeof *current);  // hot
    *current = (struct session){.number = ++commands};
}

SITE static void retry(void) {
    struct session *copy = Alloc(sizeof *copy);  // rare
    *copy = *current;
    keep(copy);
}

static void filter(void *command) {
    (void)command;
    int fails = commands % every == every - 1;
    leaked += fails;
    if (fails && is_rare) retry();
    if (!fails || is_rare) Free(current);
    open_session();
}

static void inform(void *context, int crashed) {
    (void)crashed;
    InfoAddSection(context, "");
    InfoAddFieldULongLong(context, "leaked", leaked);
}

int RedisModule_OnLoad(void *context, void **arguments, int count) {
    int (*find)(const char *, void *) = *(void **)context;
#define FIND(name) REQUIRE(!find("RedisModule_" #name, &name))
    FIND(Alloc), FIND(Free), FIND(SetModuleAttribs), FIND(StringPtrLen);
    FIND(RegisterCommandFilter), FIND(RegisterInfoFunc);
    FIND(InfoAddSection), FIND(InfoAddFieldULongLong);
    REQUIRE(count == 2);
    SetModuleAttribs(context, "sessions", 1, 1);
    is_rare = !strcmp(StringPtrLen(arguments[0], NULL), "rare");
    every = atol(StringPtrLen(arguments[1], NULL));
    RegisterCommandFilter(context, filter, 0);
    return RegisterInfoFunc(context, inform);
}
