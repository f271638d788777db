// A Node addon that forgets a block at every call. It declares the little of Node-API that it needs.
#include <stdlib.h>
#include <string.h>

typedef void *(*callback)(void *env, void *info);
int napi_create_function(void *env, const char *name, size_t length, callback run, void *data,
                         void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);

static void *volatile last;

static void *register_caller(void *env, void *info) {
    last = memset(malloc(300), 1, 300);
    return NULL;
}

void *napi_register_module_v1(void *env, void *exports) {
    void *function;
    napi_create_function(env, "register", strlen("register"), register_caller, NULL, &function);
    napi_set_named_property(env, exports, "register", function);
    return exports;
}
