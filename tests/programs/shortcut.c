// A private function that is called directly, and by a function of two bytes that only jumps to it.
// Build it with -fno-toplevel-reorder.

#include "fixture.h"

static long twice(long n);

OPAQUE long shortcut(long n) { return twice(n); }

static OPAQUE long twice(long n) { return 2 * n; }

int main(int argc, char **argv) {
    (void)argv;
    return shortcut(twice(argc)) != 4;
}
