// Parses its options. Because it names optind, the linker moves that variable out of libc and into
// this executable. The one that libc's debug information points at keeps its first value.

#include "fixture.h"

int main(int argc, char **argv) {
    while (getopt(argc, argv, "abc") != -1)
        continue;
    MUST(optind == argc);
}
