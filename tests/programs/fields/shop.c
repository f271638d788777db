// Keeps blocks in the ways that C does: a list, a table, a union, a thread-local, and a local.
#include <pthread.h>

#include "steer.h"

struct order {
    long id;
    struct order *next;
    char *body;
    char rest[80];
};

typedef struct {
    int hits;
    union {
        long number;
        char *text;
    } value;
    char rest[136];
} entry;

// Defined in stock.c, as a library's handle is.
struct stock;
struct stock *stock_up(int count);

struct {
    long served;
    struct {
        pthread_mutex_t lock;
        struct order *pending;
    } desk;
    entry **table;
    struct stock *stock;
    void *anything;
} shop;

static __thread struct {
    long count;
    char *lines[64];
} journal;

struct chore {
    struct chore *next;
    char rest[320];
};

SITE static struct chore *plan(void) {
    struct chore *first = NULL;
    for (size_t n = opaque(400); n > 0; n--) {
        struct chore *chore = calloc(1, sizeof *chore);
        chore->next = first;
        first = chore;
    }
    return first;
}

// Its list lives in a register, which the call below it saves.
SITE static void serve(void) {
    struct chore *backlog = plan();
    say("ready");
    for (char line[64]; fgets(line, sizeof line, stdin);) keep(line);
    keep(backlog);
}

SITE static void fill(void) {
    shop.table = calloc(512, sizeof(entry *));
    for (int n = 0; n < 500; n++) {
        struct order *order = calloc(1, sizeof *order);
        *order = (struct order){.id = n, .next = shop.desk.pending, .body = calloc(1, 504)};
        shop.desk.pending = order;
        shop.table[n] = calloc(1, sizeof(entry));
        shop.table[n]->value.text = calloc(1, 248);
    }
    void **unknown = shop.anything = calloc(2, sizeof(void *));
    unknown[1] = calloc(1, 888);
    shop.stock = stock_up(100);
    for (int n = 0; n < 64; n++) journal.lines[journal.count++] = calloc(1, 696);
    keep(&journal);
}

int main(void) {
    fill();
    serve();
    return 0;
}
