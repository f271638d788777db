// A service that handles requests at a steady rate, with about 35 allocations for each.
//
//   service RATE FATE LEAKS    FATE is healthy, held or lost; LEAKS is how many leak a second
//
// Requests wait in a queue whose depth varies, and go through a cache of mixed sizes. The class
// that leaks is the one that every request uses. A RATE of 0 is flat out.
//
//   served      how many requests it has handled
//   leaked      how many have leaked
//   leak N      leaks N more at once
#include <pthread.h>
#include <time.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "steer.h"

struct Session {
    virtual ~Session() = default;
    Session *next = nullptr;
    size_t number = 0;
    char state[176] = {};
};

struct Request {
    virtual ~Request() = default;
    std::unique_ptr<Session> session = std::make_unique<Session>();
    std::map<std::string, std::string> headers;
    std::vector<std::string> parts;
};

Session *retained;

static std::string fate;
static double rate, leaks;
static std::atomic<size_t> served, leaked, owed;
static std::mt19937_64 dice(getpid());
static std::deque<std::unique_ptr<Request>> queue;
static std::unordered_map<size_t, std::string> cache;

enum { KEYS = 20000, DEEPEST = 64 };

static double now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static std::string text(size_t longest) {
    std::string text(16 + dice() % longest * (dice() % longest) / longest, 'x');
    size_t stamp = dice();
    memcpy(text.data(), &stamp, sizeof stamp);
    return text;
}

static void leak(Session *session) {
    if (fate == "held") session->next = retained, retained = session;
    leaked++;
}

static void serve(double elapsed) {
    auto request = std::make_unique<Request>();
    request->session->number = dice();
    for (int n = 0; n < 8; n++) request->headers[text(24)] = text(100);
    for (int n = 0; n < 4; n++) request->parts.push_back(text(600));
    if (dice() % 20 == 0) cache[dice() % KEYS] = text(1500);
    queue.push_back(std::move(request));
    static size_t depth, steady;
    if (served++ % 256 == 0) depth = dice() % DEEPEST;
    for (; queue.size() > depth; queue.pop_front()) {
        if (steady < leaks * elapsed) steady++, leak(queue.front()->session.release());
    }
}

static void *work(void *) {
    for (size_t key = 0; key < KEYS; key++) cache[key] = text(1500);
    while (served < 5000) serve(0);
    say("ready");
    size_t first = served;
    for (double start = now();;) {
        double elapsed = now() - start;
        for (int n = 0; n < 200 && (!rate || served - first < rate * elapsed); n++) serve(elapsed);
        for (; owed; owed--) leak((Session *)keep(new Session));
        if (rate && served - first >= rate * elapsed) usleep(5000);
    }
}

int main(int count, char **arguments) {
    REQUIRE(count == 4);
    rate = atof(arguments[1]), fate = arguments[2];
    leaks = fate == "healthy" ? 0 : atof(arguments[3]);
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, nullptr, work, nullptr));
    while (next_command()) {
        if (command_is("leak")) owed += argument(1);
        while (owed) usleep(1000);
        say("%zu", command_is("served") ? served.load() : leaked.load());
    }
    _exit(0);
}
