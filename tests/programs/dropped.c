// Private functions, from whose results an optimizer may take what no caller uses.
//
// Each is called once, with 5. One that returns a number returns 35, and leaves another in the
// register if it can. `spare` is never used, so that a compiler has something to change in each.

#include "fixture.h"

volatile long sink;

struct pair {
    long a, b;
};

// The line keeps a compiler from making one function of them all.
#define PRIVATE(type, name, ...)                                   \
    static __attribute__((noinline)) type name(long n, long spare) { \
        sink = n * 7 + __LINE__;                                   \
        sink = sink + 3;                                           \
        return (type){__VA_ARGS__};                                \
    }

PRIVATE(long, before_return, n * 7)
PRIVATE(long, before_branch, n * 7)
PRIVATE(long, in_loop, n * 7)
PRIVATE(long, returned_in_vain, n * 7)
PRIVATE(struct pair, second_only, n * 7, n * 8)

PRIVATE(long, after_branch, n * 7)
PRIVATE(long, returned_twice, n * 7)
PRIVATE(struct pair, both, n * 7, n * 8)

static __attribute__((noinline)) long relay_in_vain(long n) {
    sink = 1;
    return returned_in_vain(n, sink);
}

static __attribute__((noinline)) long relay(long n, long spare) {
    sink = 2;
    return returned_twice(n, sink);
}

OPAQUE void tail_call(long n) { before_return(n, sink); }

OPAQUE long public_relay(long n) { return relay(n, sink); }

OPAQUE void branches(long n) {
    before_branch(n, sink);
    if (n > 3)
        puts("over three");
    for (long i = 5; i <= n; i++)
        in_loop(i, sink);
    long kept = after_branch(n, sink);
    if (n > 4)
        sink = kept;
}

int main(int argc, char **argv) {
    long n = argc + 4;
    tail_call(n);
    branches(n);
    relay_in_vain(n);
    sink = second_only(n, sink).b;
    struct pair pair = both(n, sink);
    sink = pair.a;
    sink = pair.b;
    sink = public_relay(n);
}
