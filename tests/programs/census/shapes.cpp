// Heaps that grow, or only seem to. Each command but the first two goes on in the background.
//
//   pin N [SIZE]  allocates N buffers of 4,000 bytes, or SIZE, with a Survivor after every 16th, and frees the buffers
//   scatter N     allocates N entries, and frees all but every 12th
//   saw           fills a batch for half a second and empties it, again and again
//   fill N        fills a cache with N entries at 2,000 a second, and then replaces them
//   shift         replaces a full cache's small entries with fewer, larger ones
//   append        adds 8 MB a second to a vector
//   fork          makes a child that shares every page, and stops
//   exec          runs `sleep`
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "steer.h"

struct Survivor {
    virtual ~Survivor() = default;
    char state[4000] = {};
};

struct Entry {
    virtual ~Entry() = default;
    size_t stamp = random();
    char state[100] = {};
};

std::vector<Survivor *> survivors;
static std::deque<std::unique_ptr<Entry>> entries;
static std::vector<std::string> texts;
static std::vector<size_t> journal;

// Calls `step` with 0, 1, 2 and so on, `rate` times a second.
static void repeat(double rate, std::function<void(size_t)> step) {
    std::thread([=] {
        auto start = std::chrono::steady_clock::now();
        for (size_t done = 0;; usleep(2000)) {
            std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
            while (done < rate * elapsed.count()) step(done++);
        }
    }).detach();
}

static void pin(size_t count, size_t size) {
    std::vector<void *> buffers(count);
    survivors.reserve(count / 16 + 1);
    for (size_t n = 0; n < count; n++) {
        buffers[n] = keep(memset(malloc(size), 1, size));
        if (n % 16 == 15) survivors.push_back(new Survivor);
    }
    for (void *buffer : buffers) free(buffer);
}

static void scatter(size_t count) {
    while (count--) entries.emplace_back(new Entry);
    for (size_t n = 0; n < entries.size(); n++) {
        if (n % 12) entries[n].reset();
    }
}

static std::string text(size_t least) {
    return std::to_string(random()) + std::string(least + random() % least, 'x');
}

static void shift(size_t) {
    static long over;
    std::string added = text(400);
    for (over += added.size() + 16; over > 0; texts.pop_back()) {
        std::swap(texts[random() % texts.size()], texts.back());
        over -= texts.back().size() + 16;
    }
    texts.push_back(std::move(added));
}

int main() {
    delete (Entry *)keep(new Entry);
    say("ready");
    while (next_command()) {
        size_t count = argument(1);
        if (command_is("pin")) {
            pin(count, argument(2) ? argument(2) : 4000);
        } else if (command_is("scatter")) {
            scatter(count);
        } else if (command_is("saw")) {
            repeat(4000, [](size_t n) { n % 2000 ? (void)entries.emplace_back(new Entry) : entries.clear(); });
        } else if (command_is("fill")) {
            repeat(2000, [=](size_t n) {
                if (n >= count) entries.pop_front();
                entries.emplace_back(new Entry);
            });
        } else if (command_is("shift")) {
            while (texts.size() < 100000) texts.push_back(text(100));
            repeat(1500, shift);
        } else if (command_is("append")) {
            repeat(1e6, [](size_t n) { journal.push_back(n); });
        } else if (command_is("exec")) {
            execlp("sleep", "sleep", "60", nullptr);
        } else if (command_is("fork")) {
            // The child's first steps copy pages too, so they must be over.
            if (!fork()) prctl(PR_SET_PDEATHSIG, SIGKILL), raise(SIGSTOP), _exit(0);
            REQUIRE(waitpid(-1, nullptr, WUNTRACED) > 0);
        }
        say("ok");
    }
    _exit(0);
}
