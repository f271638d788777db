// Allocators' own interfaces. Build with -DJEMALLOC=prefix, -DTCMALLOC, -DMIMALLOC_3, or none
// of them for any mimalloc.
#include "steer.h"

#if defined(JEMALLOC)
#define PASTE(prefix, name) prefix##name
#define NAME(prefix, name) PASTE(prefix, name)
#define JE(name) NAME(JEMALLOC, name)
void *JE(malloc)(size_t), *JE(mallocx)(size_t, int), *JE(rallocx)(void *, size_t, int);
void JE(dallocx)(void *, int), JE(sdallocx)(void *, size_t, int);
#define ALLOCATE(size) JE(malloc)(size)
#define ZEROED(size) JE(mallocx)(size, 0x40)
#define ALIGNED(size) JE(mallocx)(size, 8)
#define RESIZE(block, size) JE(rallocx)(block, size, 0)
#define FREE(block) JE(dallocx)(block, 0)
#define FREE_SIZED(block, size) JE(sdallocx)(block, size, 0)
#elif defined(TCMALLOC)
#include <gperftools/tcmalloc.h>
#define ALLOCATE(size) tc_malloc(size)
#define ZEROED(size) tc_calloc(1, size)
#define ALIGNED(size) tc_memalign(256, size)
#define RESIZE(block, size) tc_realloc(block, size)
#define FREE(block) tc_free(block)
#define FREE_SIZED(block, size) tc_free_sized(block, size)
#elif defined(MIMALLOC_3)
#include <mimalloc.h>
static size_t usable;
#define ALLOCATE(size) mi_umalloc(size, &usable)
#define ZEROED(size) mi_ucalloc(1, size, &usable)
#define ALIGNED(size) mi_umalloc_aligned(size, 256, &usable)
#define RESIZE(block, size) mi_urealloc(block, size, &usable, &usable)
#define FREE(block) mi_ufree(block, &usable)
#define FREE_SIZED(block, size) mi_free_small(block)
#else
#include <mimalloc.h>
#define ALLOCATE(size) mi_malloc(size)
#define ZEROED(size) mi_zalloc(size)
#define ALIGNED(size) mi_malloc_aligned(size, 256)
#define RESIZE(block, size) mi_realloc(block, size)
#define FREE(block) mi_free(block)
#define FREE_SIZED(block, size) mi_free_size(block, size)
#endif

SITE void plain(void) { keep(ALLOCATE(100)); }
SITE void zeroed(void) { keep(ZEROED(200)); }
SITE void aligned(void) { keep(ALIGNED(300)); }
SITE void *before_resizing(void) { return keep(ALLOCATE(400)); }
SITE void resizing(void *block) { keep(RESIZE(block, 5000)); }
SITE void freed(void) { FREE(keep(ALLOCATE(600))); }
SITE void freed_with_size(void) { FREE_SIZED(keep(ALLOCATE(700)), 700); }
SITE void large(void) { keep(ALLOCATE(64 << 20)); }

int main(void) {
    FREE(keep(ALLOCATE(1)));
    say("ready");
    while (next_command()) {
        plain();
        zeroed();
        aligned();
        resizing(before_resizing());
        freed();
        freed_with_size();
        large();
        say("ok");
    }
}
