// What all the traced programs share. It comes first among their includes.
//
// A comment of the form "@name" at the end of a line lets a test find that line.

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A function that is really called, under its own name and with all its arguments.
#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

// Makes the optimiser keep a value, and all memory, up to this point. It emits no code.
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

#define COUNT(array) (sizeof(array) / sizeof *(array))

// Ends the program when it cannot set up what the test is about.
#define MUST(condition)                                                                \
    do {                                                                               \
        if (!(condition)) {                                                            \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
            _exit(99);                                                                 \
        }                                                                              \
    } while (0)
