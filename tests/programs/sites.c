// Functions that an optimiser copies, splits and rearranges. Each is called a known number of
// times, with known arguments: main() gives each of them n = 0, 1, 2, 3, 4.

#include "fixture.h"

// In sites_other.c, where the optimiser cannot see them.
int note(int value);
__attribute__((cold)) void complain(int value);
void call_other_twin(int n);
extern int rounds;

int current_round;

static inline __attribute__((always_inline)) int inlined(int n) {
    int noted = note(n); // @inlined-body
    KEEP(n);
    return noted;
}

// Nothing is left of the last statement, but gcc gives it a row in the line table. The row's
// address is that of the caller's next instruction.
static inline __attribute__((always_inline)) int trails_off(int n) {
    int noted = note(n);
    return noted; // @outside-inline
}

OPAQUE void first_host(int n) {
    note(inlined(n));
    note(inlined(n + 100));
}

OPAQUE void second_host(int n) {
    note(inlined(n + 200));
    note(trails_off(n) + 1);
    KEEP(n);
}

static OPAQUE void twin(int n) { note(n); }

struct wide {
    long padding[8];
    int field;
};

// gcc passes the field instead of the pointer: narrowed.isra.0
static __attribute__((noinline)) int narrowed(const struct wide *wide, int n) {
    return note(wide->field + n);
}

// gcc builds the factor in: specialised.constprop.0
static __attribute__((noinline)) int specialised(int factor, int n) {
    return note(n * factor) * factor;
}

// gcc inlines the test into the callers, and keeps the rest apart: split.part.0
int split(int n) {
    if (__builtin_expect(n % 100 < 3, 1))
        return 0;
    int sum = note(n); // @split-tail
    sum += note(sum + 1) * note(sum + 2) * note(sum + 3) * note(sum + 4);
    sum += note(sum + 5) * note(sum + 6) * note(sum + 7) * note(sum + 8);
    return sum + n;
}
static int (*volatile split_by_pointer)(int) = split;

// gcc moves the branch away, to chilly.cold, which jumps back.
OPAQUE int chilly(int n) { // @chilly
    int noted = note(n);
    if (noted == 3) {
        complain(n); // @cold-branch
        noted = note(noted);
    }
    return note(noted) + n; // @after-cold
}

// With no prologue, the loop's first instruction is the function's.
OPAQUE void spins(int n, volatile int *left) {
    do
        KEEP(n);
    while (--*left > 0);
}

OPAQUE int loops(int n) { // @loops
    int sum = note(0);
    for (int i = 0; i < n; i++) { // @loop-header
        sum += note(i);           // @loop-body
        KEEP(i);
    }
    return note(sum) * note(n) + note(sum + n); // @three-calls
}

OPAQUE int one_line(int n) { return n + 1; } // @one-line

// Under --gc-sections the code goes and its debug information stays.
int discarded(int n) { return inlined(n); }

int main(void) {
    for (int n = 0; n < rounds; n++) {
        struct wide wide = {.field = note(n)};
        volatile int left = 3;
        current_round = n;
        first_host(n);
        second_host(n);
        twin(n);
        call_other_twin(n + 100);
        note(narrowed(&wide, n));
        note(specialised(7, n));
        note(split(n));
        note(split_by_pointer(n + 100));
        note(chilly(n));
        spins(n, &left);
        note(loops(n));
        note(one_line(n));
    }
}
