// The service of drive.h in C++. The class that leaks is the one that every request uses.
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "drive.h"

struct Session {
    virtual ~Session() = default;
    Session *next = nullptr;
    size_t number = 0;
    char state[176] = {};
};

struct Request {
    virtual ~Request() = default;
    std::unique_ptr<Session> session;
    std::map<std::string, std::string> headers;
    std::vector<std::string> parts;
};

Session *retained;

static std::deque<std::unique_ptr<Request>> queue;
static std::unordered_map<size_t, std::string> cache;

static std::string text(size_t longest) {
    std::string text(length(longest), 'x');
    size_t stamp = dice();
    memcpy(text.data(), &stamp, sizeof stamp);
    return text;
}

static void fill(size_t key) { cache[key] = text(1500); }

static void drop(Session *session) {
    if (!strcmp(fate, "held")) session->next = retained, retained = session;
    keep(session);
}

static void leak_one() { drop(new Session); }

static void open_session(Request &request) {
    request.session = std::make_unique<Session>();  // hot
    request.session->number = dice();
}

static void retry(const Request &request) {
    drop(new Session(*request.session));  // rare
}

static void serve() {
    auto request = std::make_unique<Request>();
    open_session(*request);
    for (int n = 0; n < 8; n++) request->headers[text(24)] = text(100);
    for (int n = 0; n < 4; n++) request->parts.push_back(text(600));
    if (dice() % 20 == 0) fill(dice() % KEYS);
    if (fails()) retry(*request);
    queue.push_back(std::move(request));
    for (size_t most = depth(); queue.size() > most; queue.pop_front()) {
        if (forgets()) drop(queue.front()->session.release());
    }
}
