// The second compilation unit of sites.c.

#include "fixture.h"

int rounds = 5;

int note(int value) { return value; }

void complain(int value) { KEEP(value); }

static OPAQUE void twin(int n) { KEEP(n); }

void call_other_twin(int n) { twin(n); }
