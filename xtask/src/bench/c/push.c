/*
 * Built without endbr64. Both arguments must outlive a call, so the function
 * starts by saving registers, and every tracer gets the cheap kind of trap.
 */
#include "library.h"

__attribute__((noipa)) static long triple(long value)
{
    return 3 * value;
}

long starts_with_push(long a, long b)
{
    return triple(a) * a + b;
}
