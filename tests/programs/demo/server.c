// The demo's target: a pretend server with one leak, one full cache, and short-lived buffers.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CACHE_SLOTS 256

struct request {
    unsigned id;
    char *body;
};

static char *cache[CACHE_SLOTS];

__attribute__((noipa)) static struct request read_request(unsigned id) {
    struct request request = {id, malloc(2048)};
    snprintf(request.body, 2048, id % 4 ? "GET /item/%u" : "malformed %u", id);
    return request;
}

__attribute__((noipa)) static void cache_page(unsigned id) {
    char **slot = &cache[id % CACHE_SLOTS];
    free(*slot);
    *slot = malloc(16384);
    snprintf(*slot, 16384, "page %u", id);
}

__attribute__((noipa)) static int parse_headers(const struct request *request) {
    char *headers = malloc(4096);
    strcpy(headers, request->body);
    if (strncmp(headers, "GET ", 4) != 0) return -1; // The leak: this path forgets `headers`.
    free(headers);
    return 0;
}

__attribute__((noipa)) static void handle_request(unsigned id) {
    struct request request = read_request(id);
    if (parse_headers(&request) == 0) cache_page(request.id);
    free(request.body);
}

int main(void) {
    puts("ready");
    fflush(stdout);
    struct pollfd input = {.fd = 0, .events = POLLIN};
    for (unsigned id = 0; poll(&input, 1, 5) <= 0; id++) handle_request(id);
}
