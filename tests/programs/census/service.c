// The service of drive.h in C. Every block comes through one wrapper, and has no type.
#include "drive.h"

enum { TEXTS = 32 };

struct session {
    struct session *next;
    size_t number;
    char state[184];
};

struct request {
    struct session *session;
    char *texts[TEXTS];
};

static struct request *queue[DEEPEST + 1];
static size_t head, tail;
static char *cache[KEYS];

SITE static void *obtain(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

static char *text(size_t longest) {
    size_t size = length(longest), stamp = dice();
    char *text = memset(obtain(size), 'x', size);
    return memcpy(text, &stamp, sizeof stamp);
}

static void fill(size_t key) {
    free(cache[key]);
    cache[key] = text(1500);
}

static void leak_one(void) { keep(obtain(sizeof(struct session))); }

static void open_session(struct request *request) {
    request->session = obtain(sizeof(struct session));  // hot
    *request->session = (struct session){.number = dice()};
}

static void retry(const struct request *request) {
    struct session *copy = obtain(sizeof *copy);  // rare
    *copy = *request->session;
    keep(copy);
}

static void serve(void) {
    struct request *request = queue[tail++ % (DEEPEST + 1)] = obtain(sizeof *request);
    open_session(request);
    for (int n = 0; n < TEXTS; n++) request->texts[n] = text(n < 28 ? 100 : 600);
    if (dice() % 20 == 0) fill(dice() % KEYS);
    if (fails()) retry(request);
    for (size_t most = depth(); tail - head > most;) {
        request = queue[head++ % (DEEPEST + 1)];
        if (!forgets()) free(request->session);
        for (int n = 0; n < TEXTS; n++) free(request->texts[n]);
        free(request);
    }
}
