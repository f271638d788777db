// Holders in C++.
//   connect COUNT     adds sessions to an unordered_map of shared_ptr
//   listen COUNT      adds listeners that own themselves through a cycle, and that a registry lists
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "steer.h"

namespace app {

struct Codec {
    virtual ~Codec() = default;
    char state[120] = {};
};

struct Gzip : Codec {};

struct Session {
    std::unique_ptr<Codec> codec;
};

struct Listener {
    std::function<void()> callback;
    char *backlog;
};

std::unordered_map<size_t, std::shared_ptr<Session>> sessions;
std::vector<std::shared_ptr<Listener>> registry;

}  // namespace app

SITE app::Codec *make_codec() { return new app::Gzip; }
SITE char *make_backlog() { return static_cast<char *>(keep(calloc(1, 2000))); }

SITE void connect_one() {
    auto session = std::make_shared<app::Session>();
    session->codec.reset(make_codec());
    app::sessions.emplace(app::sessions.size(), session);
}

SITE void listen_once() {
    auto listener = std::make_shared<app::Listener>();
    listener->backlog = make_backlog();
    listener->callback = [listener] { keep(listener->backlog); };
    app::registry.push_back(listener);
}

int main() {
    say("ready");
    while (next_command()) {
        for (size_t count = argument(1); count > 0; count--) {
            command_is("connect") ? connect_one() : listen_once();
        }
        say("done");
    }
}
