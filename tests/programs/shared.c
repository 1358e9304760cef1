// The library that worker.c is linked with.

#include "fixture.h"

OPAQUE void shared_tick(long n) { KEEP(n); }

__attribute__((constructor)) static void on_load(void) { shared_tick(-1); }
