// Holders in C. The cache, with its first entries, exists before "ready".
//   subscribe COUNT   adds to a list that a global holds
//   cache COUNT       adds to the cache
//   lose COUNT        allocates blocks and forgets them
//   grow              keeps subscribing and caching, in a thread
//   churn             keeps allocating and freeing at full speed, in a thread
//   address           prints the address of the newest body
#include <pthread.h>

#include "steer.h"

struct entry {
    struct entry *next;
    char *value;
};

struct cache {
    size_t count, size;
    struct entry **buckets;
};

struct entry *subscribers;
struct cache *neighbour;
struct {
    size_t flags[3];
    struct cache *cache;
} state;

SITE char *make_body(void) { return keep(strcpy(calloc(1, 512), "a secret body")); }
SITE char *make_value(void) { return keep(calloc(1, 256)); }

SITE void subscribe(void) {
    struct entry *entry = malloc(sizeof *entry);
    *entry = (struct entry){subscribers, make_body()};
    subscribers = keep(entry);
}

// At the end of its chain, so that the path to it leads through older entries.
SITE void cache_put(struct cache *cache) {
    struct entry **link = &cache->buckets[cache->count++ % cache->size];
    while (*link) link = &(*link)->next;
    *link = calloc(1, sizeof **link);
    (*link)->value = make_value();
}

SITE struct cache *new_cache(size_t size) {
    struct cache *cache = malloc(sizeof *cache);
    *cache = (struct cache){0, size, calloc(size, sizeof *cache->buckets)};
    for (size_t i = 0; i < 3 * size; i++) cache_put(cache);
    return cache;
}

SITE void lose(void) { keep(calloc(1, 1000)); }

static void *grow(void *unused) {
    for (;; usleep(200)) subscribe(), cache_put(state.cache);
    return unused;
}

static void *churn(void *unused) {
    for (size_t size = 0;; size++) free(keep(calloc(1, size % 2000)));
    return unused;
}

int main(void) {
    neighbour = new_cache(64);
    state.cache = new_cache(512);
    say("ready");
    while (next_command()) {
        pthread_t thread;
        if (command_is("grow")) pthread_create(&thread, NULL, grow, NULL);
        if (command_is("churn")) pthread_create(&thread, NULL, churn, NULL);
        for (size_t count = argument(1); count > 0; count--) {
            if (command_is("subscribe")) subscribe();
            if (command_is("cache")) cache_put(state.cache);
            if (command_is("lose")) lose();
        }
        say("%zu", command_is("address") ? (size_t)subscribers->value : 0);
    }
}
