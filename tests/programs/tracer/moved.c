// Changes how a module's code is mapped. MODULE is `self` or `libc`.
//   copy MODULE      moves its code to anonymous memory, as huge-page loaders do
//   unlock MODULE    makes its code writable
//   share MODULE     maps its code again, as shared
//   leak SIZE        leaks one block
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "steer.h"

SITE void leak_block(size_t size) { keep(malloc(size)); }

static int change(struct dl_phdr_info *module, size_t size, void *name) {
    if (!strcmp(name, "self") ? *module->dlpi_name : !strstr(module->dlpi_name, name)) return 0;
    const ElfW(Phdr) *text = module->dlpi_phdr;
    while (text->p_type != PT_LOAD || !(text->p_flags & PF_X)) text++;
    char *start = (char *)((module->dlpi_addr + text->p_vaddr) & -4096);
    size = (text->p_vaddr % 4096 + text->p_memsz + 4095) & -4096;
    int code = PROT_READ | PROT_EXEC;
    if (command_is("unlock")) REQUIRE(!mprotect(start, size, code | PROT_WRITE));
    if (command_is("share")) {
        int file = open(module->dlpi_name, O_RDONLY);
        REQUIRE(mmap(start, size, code, MAP_SHARED | MAP_FIXED, file, text->p_offset & -4096) == start);
    }
    if (command_is("copy")) {
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(!mprotect(memcpy(copy, start, size), size, code));
        REQUIRE(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
    }
    return 1;
}

int main(void) {
    say("ready");
    while (next_command()) {
        if (command_is("leak")) leak_block(argument(1));
        else REQUIRE(dl_iterate_phdr(change, (void *)text_argument(1)));
        say("ok");
    }
}
