// Loses some structures and keeps others, then exits. Sites named lost_* are unreachable at exit,
// and sites named held_* are not. With an argument, it calls exit() instead of returning.
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "steer.h"

struct node {
    struct node *next, *other;
    size_t number;
};

static struct node *by_global;
static char *into_middle;
static size_t *last_member;
static __thread struct node *by_tls;
static sem_t holding;

static inline __attribute__((always_inline)) struct node *chain(size_t count) {
    struct node *head = NULL;
    for (count = opaque(count); count > 0; count--) {
        struct node *node = keep(malloc(sizeof *node));
        *node = (struct node){head, NULL, count};
        head = node;
    }
    return keep(head);
}

SITE struct node *lost_list(void) { return chain(1000); }
SITE struct node *lost_behind_freed(void) { return chain(300); }
SITE struct node *lost_on_ended_stack(void) { return chain(400); }
SITE struct node *lost_in_ended_tls(void) { return chain(200); }
SITE struct node *held_by_global(void) { return chain(500); }
SITE struct node *held_by_stack(void) { return chain(500); }
SITE struct node *held_by_register(void) { return chain(500); }
SITE struct node *held_by_tls(void) { return chain(500); }
SITE struct node *held_by_other_tls(void) { return chain(500); }
SITE struct node *held_by_mapping(void) { return chain(500); }
SITE struct node *held_by_break(void) { return chain(500); }
SITE struct node *held_by_last_member(void) { return chain(500); }
SITE char *held_by_interior(void) { return keep(calloc(1, 50000)); }
SITE char *lost_large(void) { return keep(calloc(1, 200000)); }
SITE char *lost_leaf(void) { return keep(calloc(1, 40)); }

SITE struct node *lost_tree(int depth) {
    struct node *node = keep(calloc(1, sizeof *node));
    node->next = depth ? lost_tree(depth - 1) : (struct node *)lost_leaf();
    node->other = depth ? lost_tree(depth - 1) : NULL;
    return node;
}

SITE void lost_cycle(void) {
    struct node *head = chain(700), *last = head;
    for (; last->next; last = last->next) last->next->other = last;
    last->next = head;
    keep(head);
}

// glibc's arena then points at the free chunks' headers, which overlap the blocks before them.
SITE void lost_before_free_chunks(void) {
    void *gaps[40];
    for (size_t i = 0; i < opaque(40); i++) {
        keep(calloc(1, 1032));
        gaps[i] = keep(malloc(1100 + 64 * i));
    }
    for (size_t i = 0; i < 40; i++) free(gaps[i]);
}

SITE void free_the_holder(void) {
    struct node **holder = malloc(4096);
    holder[100] = lost_behind_freed();
    free(keep(holder));
}

static void *ends(void *unused) {
    struct node *volatile local = lost_on_ended_stack();
    by_tls = lost_in_ended_tls();
    return keep(&by_tls) && local ? NULL : unused;
}

static void *stays(void *unused) {
    struct node *volatile local = held_by_stack();
    by_tls = held_by_other_tls();
    struct node *in_register = held_by_register();
    sem_post(&holding);
    for (;;) {
        __asm__ volatile("" : "+r"(in_register) : "m"(local) : "memory");
        pause();
    }
    return unused;
}

SITE void build(void) {
    pthread_t thread;
    sem_init(&holding, 0, 0);
    pthread_create(&thread, NULL, stays, NULL);
    sem_wait(&holding);
    by_global = held_by_global();
    by_tls = held_by_tls();
    into_middle = held_by_interior() + 12345;
    last_member = &held_by_last_member()->number;
    void **mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapped[7] = held_by_mapping();
    if (getenv("USE_SBRK")) ((void **)sbrk(4096))[9] = held_by_break();
    keep(&by_global), keep(&by_tls), keep(&into_middle), keep(&last_member);
    lost_tree(8);
    lost_cycle();
    lost_large();
    free_the_holder();
    pthread_create(&thread, NULL, ends, NULL);
    pthread_join(thread, NULL);
    lost_before_free_chunks();
}

int main(int count, char **arguments) {
    (void)arguments;
    build();
    lost_list();
    if (count > 1) exit(0);
}
