// Keeps sessions in a map, and loses lists. The reports in tests/fixtures/0.1 are of this program.
//   server ROUNDS [CHURN]   CHURN short-lived blocks a round make it too busy to trace throughout
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>

struct Session {
    virtual ~Session() = default;
    char name[2000] = {};
};

struct Link {
    Link *next;
    char *text;
};

std::map<int, Session *> sessions;
void *volatile last;

__attribute__((noipa)) void open_session(int id) { sessions[id] = new Session; }

__attribute__((noipa)) void lose_list() {
    Link *link = static_cast<Link *>(malloc(sizeof(Link)));
    *link = {link, static_cast<char *>(memset(malloc(3000), 1, 3000))};
    last = link;
}

__attribute__((noipa)) void map_table() {
    last = mmap(nullptr, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(int count, char **words) {
    for (int round = 0; round < atoi(words[1]); round++) {
        open_session(round);
        lose_list();
        if (round % 500 == 0) map_table();
        for (int churn = count > 2 ? atoi(words[2]) : 0; churn--;) free(last = malloc(64));
        usleep(5000);
    }
}
