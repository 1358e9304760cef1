// Waits for the end of its input.

#include "fixture.h"

OPAQUE void nothing(void) {}

int main(void) {
    nothing();
    while (getchar() != EOF) {}
}
