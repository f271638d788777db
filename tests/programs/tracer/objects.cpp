// C++'s ways to allocate, which some allocators implement without calling malloc.
//   run     uses each once, at a site of its own
//   throw   fails to allocate in each way, and answers with the number of failures caught
#include <new>
#include <vector>

#include "steer.h"

struct Plain {
    char bytes[120];
};
struct alignas(256) Aligned {
    char bytes[512];
};

SITE void by_new() { keep(new Plain); }
SITE void by_new_array() { keep(new char[opaque(1300)]); }
SITE void by_nothrow_new() { keep(new (std::nothrow) char[opaque(1400)]); }
SITE void by_aligned_new() { keep(new Aligned); }
SITE void by_large_new() { keep(new char[opaque(40 << 20)]); }
SITE void sized_delete() { delete static_cast<Plain *>(keep(new Plain)); }
SITE void unsized_delete() { operator delete(keep(operator new(130))); }
SITE void array_delete() { delete[] static_cast<char *>(keep(new char[opaque(140)])); }
SITE void aligned_delete() { delete static_cast<Aligned *>(keep(new Aligned)); }
SITE void failing_nothrow_new() { REQUIRE(!keep(operator new(opaque(1UL << 62), std::nothrow))); }

static std::vector<long> numbers;
SITE void growing_vector() {
    for (size_t i = 0; i < opaque(100); i++) numbers.push_back(1);
}

SITE int failing_new(int way) {
    size_t huge = opaque(1UL << 62);
    try {
        if (way == 0) keep(operator new(huge));
        if (way == 1) keep(operator new[](huge));
        if (way == 2) keep(operator new(huge, std::align_val_t(256)));
    } catch (const std::bad_alloc &) {
        return 1;
    }
    return 0;
}

int main() {
    try {
        throw 0; // A static unwinder builds its tables at the first throw, and keeps them.
    } catch (int) {
    }
    say("ready");
    while (next_command()) {
        if (command_is("throw")) {
            // With `throw 1` it is the new-handler that throws.
            std::set_new_handler(argument(1) ? +[] { throw std::bad_alloc(); } : nullptr);
            say("%d", failing_new(0) + failing_new(1) + failing_new(2));
            std::set_new_handler(nullptr);
            continue;
        }
        by_new();
        by_new_array();
        by_nothrow_new();
        by_aligned_new();
        by_large_new();
        sized_delete();
        unsized_delete();
        array_delete();
        aligned_delete();
        failing_nothrow_new();
        growing_vector();
        say("ok");
    }
    _exit(0); // Before the vector's destructor, so that valgrind sees what memleak saw.
}
