// Code that appears while the program runs.
//   load PATH   loads a build of plugin.c in place of the last, and answers with its address
//   call SIZE   leaks through it
//   jit PATH    generates a function, names it in the perf map at PATH, and leaks 77 bytes in it
#include <dlfcn.h>
#include <sys/mman.h>

#include "steer.h"

SITE void call_plugin(void (*enter)(size_t), size_t size) {
    enter(size);
    keep(NULL);
}

SITE void run_generated_code(const char *perf_map) {
    // push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *page = mmap(NULL, 4096, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    FILE *map = fopen(perf_map, "wx");
    REQUIRE(map);
    fprintf(map, "%lx %zx Script::hot loop\n", (unsigned long)page, sizeof code);
    fclose(map);
    ((void (*)(size_t, void *(*)(size_t)))page)(77, malloc);
    keep(NULL);
}

int main(void) {
    void *library = NULL, *enter = NULL;
    say("ready");
    while (next_command()) {
        if (command_is("load")) {
            if (library) dlclose(library);
            REQUIRE(library = dlopen(text_argument(1), RTLD_NOW));
            enter = dlsym(library, "enter");
        }
        if (command_is("call")) call_plugin(enter, argument(1));
        if (command_is("jit")) run_generated_code(text_argument(1));
        say("%p", enter);
    }
}
