// A library that worker.c knows nothing of until it is told to load it.

#include "fixture.h"

OPAQUE void plugin_tick(long n) { KEEP(n); }

__attribute__((constructor)) static void on_load(void) { plugin_tick(-1); }
