// Calls whose counts and nesting are known by construction. The argument names one way for control
// to pass between functions.

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))
// Keeps the call before it from being a tail call.
#define STAY() asm volatile("")

FUNCTION void leaf() { STAY(); }

FUNCTION void spin(int turns) {
    for (int turn = 0; turn < turns; turn++) STAY();
}

FUNCTION void descend(int levels) {
    if (levels > 0) descend(levels - 1);
    else spin(1000);
    STAY();
}

FUNCTION void odd(int left);
FUNCTION void even(int left) { left ? odd(left - 1) : leaf(); }
FUNCTION void odd(int left) { even(left - 1); }

FUNCTION __attribute__((cold)) void rare() { STAY(); }

FUNCTION void split(int is_rare) {
    if (is_rare) {
        rare();
        leaf();
    }
    spin(1);
    STAY();
}

// The first call of each goes through the loader, and the second is a tail call.
FUNCTION void imports() {
    getppid();
    getpgrp();
}

FUNCTION void indirect(void (*first)(), void (*last)()) {
    first();
    last();
}

static jmp_buf back;

// Only the second level is jumped back to.
FUNCTION void leap(int level) {
    if (level == 4) longjmp(back, 1);
    if (level == 2 && setjmp(back)) leaf();
    else leap(level + 1);
    STAY();
}

// Only the second level catches.
FUNCTION void toss(int level) {
    if (level == 4) throw level;
    if (level != 2) toss(level + 1);
    else try { toss(3); } catch (int) { leaf(); }
    STAY();
}

FUNCTION void handler(int) { leaf(); STAY(); }
FUNCTION void signalled() { raise(SIGUSR1); spin(1); STAY(); }

FUNCTION void repeat() {
    for (int round = 0; round < 200; round++) descend(3);
}

FUNCTION void scene(const char *name) {
    switch (name[0]) {
    case 'r': descend(3); descend(0); break;
    case 't': even(4); break;
    case 'c': split(1); split(0); break;
    case 'p': imports(); imports(); break;
    case 'i': indirect(leaf, rare); break;
    case 'l': leap(1); break;
    case 'e': toss(1); break;
    case 's': signalled(); break;
    case 'm': repeat(); break;
    }
    STAY();
}

int main(int count, char **words) {
    signal(SIGUSR1, handler);
    for (int at = 1; at < count; at++) scene(words[at]);
    return 0;
}
