// Code that an optimiser folds together, so that addresses alone no longer tell its statements,
// calls and scopes apart. Nothing here keeps the optimiser from it.

volatile int sink, three = 3;

static inline __attribute__((always_inline)) void put(int value) {
    sink = value; // @unrolled
}

int doubled(int n) { return sink = 2 * n; }
extern int twice(int n) __attribute__((alias("doubled")));

__attribute__((noinline)) void unrolls(int first) {
    for (int i = 0; i < 4; i++)
        put(first + i);
}

// The loop's first instruction is the inlined function's, or padding comes just before it.
static inline __attribute__((always_inline)) void count_down(int from) {
    do
        sink = from;
    while (--from > 0);
}

// clang enters this loop at its test, which the body runs into.
static inline __attribute__((always_inline)) void drain(volatile int *left) {
    while (*left > 0)
        --*left;
}

// gcc inlines this into itself several times.
static inline int fibonacci(int n) {
    if (n < 2)
        return n; // @base-case
    return fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((noinline)) void loops_at_once(volatile int *left) {
    do {
        sink = 1; // @first-in-loop
    } while (--*left > 0);
}

__attribute__((noinline)) int noted(int n) { return sink = n; }

// When the test fails early, clang jumps straight into the second arm of the next line.
__attribute__((noinline)) void threads(int a) {
    if ((a > 2 && noted(a) > 3) || a == 1)
        sink = 0;
    int chosen = a > 5 ? noted(1) : -noted(a); // @threaded
    sink = chosen;
}

// Each statement begins at the same address as the next.
__attribute__((noinline)) int assigns(int n) {
    n += 10; // @before-sum
    n += 20; // @between-sums
    return n * sink;
}

__attribute__((noinline)) void shadows(int x) {
    {
        int x = sink * 0 + 5;
        sink = x; // @inner
    }
    sink = x; // @outer
}

// clang reaches this frame through a register that is neither rsp nor rbp.
__attribute__((noinline)) int realigns(int n, int z) {
    volatile int variable[n];
    volatile int aligned __attribute__((aligned(64))) = z;
    variable[0] = aligned;
    return variable[0] - z;
}

// gcc inlines the test, splits off the rest, inlines that again, and peels the caller's loop.
static int peeled(int k) {
    if (k % 4)
        return 0;
    for (int i = 0; i < k; i++) {
        sink += i;
        sink *= 3;
        if (sink == 77777)
            __builtin_printf("%d %d\n", i, k);
        if (sink == 77778)
            __builtin_printf("%d %d!\n", i, k);
    }
    return sink;
}

int main(void) {
    int n = three;
    volatile int left = n;
    count_down(n + 2);
    unrolls(n);
    doubled(n);
    loops_at_once(&left);
    for (int i = 0; i < 3 * n; i++)
        threads(i);
    left = n;
    drain(&left);
    sink = fibonacci(n + 4);
    sink = assigns(n);
    shadows(n + 96);
    for (int i = 0; i < 2 * n; i++)
        sink = peeled(i) + peeled(i + n);
    return realigns(n, n + 4);
}
