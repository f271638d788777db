// A part of shop.c whose types that one knows only by name.
#include <stdlib.h>

struct stock {
    int count;
    char *crates[];
};

struct stock *stock_up(int count) {
    struct stock *stock = calloc(1, sizeof *stock + count * sizeof(char *));
    while (stock->count < count) stock->crates[stock->count++] = calloc(1, 600);
    return stock;
}
