// Lets a test steer a C or C++ program by lines of text. Nothing here allocates.
//
// A program says "ready", answers each command with one line, and exits when its input ends.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Marks a function that must have a frame of its own, under its own name.
#define SITE __attribute__((noipa))

// Stops the compiler from removing an allocation, or turning it into a tail call.
static inline void *keep(void *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

// Hides a number from the compiler, which would otherwise unroll a loop into several sites.
static inline size_t opaque(size_t number) {
    __asm__ volatile("" : "+r"(number));
    return number;
}

// Prints one line.
__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length++] = '\n';
    if (write(1, line, length) < 0) _exit(1);
}

// Ends the program, saying why, unless the condition holds.
#define REQUIRE(condition) ((condition) ? (void)0 : (say("failed: %s", #condition), _exit(1)))

static char command_line[4096];

// Waits for the next command. Returns 0 when the input ends.
static inline int next_command(void) {
    size_t length = 0;
    while (length < sizeof command_line - 1) {
        ssize_t got = read(0, command_line + length, 1);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) return 0;
        if (command_line[length] == '\n') break;
        length++;
    }
    command_line[length] = 0;
    return 1;
}

// Whether the command's first word is `word`.
static inline int command_is(const char *word) {
    size_t length = strcspn(command_line, " ");
    return length == strlen(word) && !strncmp(command_line, word, length);
}

// The command from its nth argument on, counting from 1.
static inline const char *text_argument(int n) {
    const char *at = command_line;
    while (n-- > 0) {
        at += strcspn(at, " ");
        if (*at) at++;
    }
    return at;
}

// The command's nth argument as a number, or 0.
static inline size_t argument(int n) { return strtoull(text_argument(n), NULL, 0); }
