// A server whose parent only forks, and replaces each worker at a set age.
//
//   prefork WORKERS LIFE_MS RATE LEAKS SIZE PRELOAD_MIB
//
// Each worker serves RATE requests a second, or all that it can if that is 0. It fills a cache as it
// starts, and keeps LEAKS records of SIZE bytes a second. With a life of 0 it is never replaced.
//
// The parent answers `served` with a running sum, to which it adds the requests for each second of the
// workers' processor time since it was last asked. Hundreds of them share a core too unevenly for
// the clock to serve.
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "clock.h"
#include "steer.h"

enum { MOST_WORKERS = 1024, CACHED = 600, BATCH = 20 };

struct record {
    struct record *next;
    char text[];
};

static struct tally {
    _Alignas(64) uint64_t served;
    uint64_t spent;
} volatile *board;

static size_t rate, leaks, size;
static void *cache[CACHED];
struct record *audit_log;

SITE static void audit(void) {
    struct record *record = malloc(size); // leak
    memset(record, 'a', size);
    record->next = audit_log;
    audit_log = record;
}

SITE static void look_up(unsigned key) {
    if (!cache[key]) cache[key] = memset(malloc(120), 'c', 120);
}

SITE static void serve(unsigned *seed) {
    size_t length = 300 + rand_r(seed) % 700;
    unsigned char *body = memset(keep(malloc(length)), 'b', length);
    for (size_t i = 0; i < 4 * length; i++) body[i % length] += opaque(i);
    look_up(rand_r(seed) % CACHED);
    free(keep(body));
}

static uint64_t processor_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void work(size_t place, uint64_t life) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == 1) _exit(0);
    // The parent must answer on time, however many of them are busy.
    if (nice(10) < 0) _exit(1);
    unsigned seed = getpid();
    double owed = 0;
    uint64_t earlier = board[place].spent;
    for (uint64_t born = now(), last = born, count = 0; !life || last - born < life;) {
        for (int i = 0; i < BATCH; i++) serve(&seed);
        board[place].served += BATCH;
        board[place].spent = earlier + processor_time();
        count += BATCH;
        if (rate) sleep_until(born + count * SECOND / rate);
        uint64_t time = now();
        for (owed += (double)leaks * (time - last) / SECOND; owed >= 1; owed--) audit();
        last = time;
    }
    _exit(0);
}

static pid_t hire(size_t place, uint64_t life) {
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (!pid) work(place, life);
    return pid;
}

int main(int count, char **words) {
    REQUIRE(count == 7);
    size_t workers = atol(words[1]);
    uint64_t life = atol(words[2]) * MILLISECOND;
    REQUIRE(workers <= MOST_WORKERS);
    board = mmap(NULL, MOST_WORKERS * sizeof *board, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    rate = atol(words[3]);
    leaks = atol(words[4]);
    size = atol(words[5]);
    static void *preloaded;
    for (long kib = 0; kib < atol(words[6]) * 1024; kib += 4) {
        void **block = memset(malloc(4088), 'p', 4088);
        *block = preloaded;
        preloaded = keep(block);
    }
    static pid_t pids[MOST_WORKERS];
    // The first lives are staggered, as those of a server that has run for long are.
    for (size_t i = 0; i < workers; i++) pids[i] = hire(i, life * (i + 1) / workers);
    say("ready");
    struct tally before = {0};
    double sum = 0;
    for (struct pollfd input = {0, POLLIN, 0};;) {
        for (pid_t gone; (gone = waitpid(-1, NULL, WNOHANG)) > 0;)
            for (size_t i = 0; i < workers; i++)
                if (pids[i] == gone) pids[i] = hire(i, life);
        if (poll(&input, 1, 20) <= 0) continue;
        if (!next_command()) return 0;
        struct tally all = {0};
        for (size_t i = 0; i < workers; i++) {
            all.served += board[i].served;
            all.spent += board[i].spent;
        }
        sum += (double)(all.served - before.served) * SECOND / (all.spent - before.spent + 1);
        before = all;
        say("%.0f", sum);
    }
}
