// Something to watch live.
//
//   heated spin    runs one line for ever, and scribbles on the terminal. SIGTERM makes it exit with 7.
//   heated obey    for each number that it reads, takes that many page faults in `touch`, and calls
//                  `note` as often. It says `done`, and exits with 7 at the end of its input.

#include "fixture.h"

#include <signal.h>
#include <sys/mman.h>

struct order {
    int qty;
    const char *tag;
};

OPAQUE uint64_t weigh(uint64_t sum, uint64_t round, uint64_t triple, const struct order *order) {
    uint64_t unused = sum * 0.5 / round;
    uint64_t weight = sum / (triple | 1) / (round | 1) / order->qty + round + triple; // @hot
    return weight;
}

OPAQUE void touch(volatile char *pages, long count, long size) {
    for (long page = 0; page < count; page++)
        pages[page * size] = 1;
}

OPAQUE void note(long kind) {
    KEEP(kind);
}

static void leave(int signal) {
    (void)signal;
    _exit(7);
}

int main(int argc, char **argv) {
    MUST(argc == 2);
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGTERM, leave);
    printf("pid %d\n", getpid());
    struct order order = {3, "gold"};
    // In the loop, `strcmp` could be hotter than `weigh`.
    int spins = !strcmp(argv[1], "spin");
    for (uint64_t round = 1, sum = 0; spins; round++) {
        sum = weigh(~sum, round, 3 * round, &order);
        if (round % (1 << 22) == 1)
            fprintf(stderr, "scribble\n");
    }
    for (long count, size = getpagesize(); scanf("%ld", &count) == 1;) {
        char *pages = mmap(NULL, count * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(pages != MAP_FAILED);
        madvise(pages, count * size, MADV_NOHUGEPAGE);
        touch(pages, count, size);
        munmap(pages, count * size);
        for (long call = 0; call < count; call++)
            note(call % 40);
        printf("done %ld\n", count);
    }
    return 7;
}
