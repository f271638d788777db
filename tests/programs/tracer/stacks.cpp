// The stacks of stacks.c that every language must give, with names that need demangling.
#include <future>
#include <thread>

#include "steer.h"

namespace shop {

template <typename Item> struct Basket {
    SITE static void descend(size_t levels) {
        if (levels > 1) descend(levels - 1);
        else keep(new Item[102]);
        keep(nullptr);
    }
};

SITE int compare(const void *, const void *) { return !keep(new char[101]); }
SITE void newer_thread() { keep(new char[109]); }
SITE void older_thread(std::future<void> go) {
    go.wait();
    keep(new char[108]);
}

} // namespace shop

int main() {
    std::promise<void> go;
    std::thread older(shop::older_thread, go.get_future());
    say("ready");
    next_command();
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof *pair, shop::compare);
    shop::Basket<char>::descend(100);
    go.set_value();
    older.join();
    std::thread(shop::newer_thread).join();
    say("ok");
    next_command();
}
