// Stands in for an extension module. The interpreter that loads it has the two functions.
#include <stdlib.h>
#include <string.h>

void *PyMem_Malloc(size_t size);
void PyMem_Free(void *block);

static void *volatile last;

void borrow(int n) {
    last = PyMem_Malloc(200);
    PyMem_Free(last);
}

void remember(int n) { last = memset(PyMem_Malloc(200), n, 200); }

// glibc always gives so large a block a mapping of its own.
void shrink(int n) { last = realloc(malloc(40 << 20), 16); }
