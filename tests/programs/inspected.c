// Functions, lines and variables for `adit probe` to list.

#include "fixture.h"

typedef unsigned long account_t;

struct order {
    account_t account;
    int quantity;
    const char *note;
    short sizes[3];
};

int orders_seen = 41;
static const char *const regions[2] = {"north", "south"};

OPAQUE void consume(long n) { KEEP(n); }

OPAQUE __attribute__((cold)) void complain(void) { KEEP(regions); }

static inline __attribute__((always_inline)) void audit(long amount) {
    consume(amount); // @audit
}

OPAQUE long settle(const struct order *order, int rate) // @settle
{
    // Nothing runs here. // @comment
    long fee = order->quantity * rate; // @fee
    consume(fee); // @consume
    audit(1); // @inlined
    if (orders_seen++ < 0) {
        complain();
        consume(2);
    }
    audit(3); // @late
    return 0;
} // @end

OPAQUE void shapes(account_t id, int (*grid)[4], void (*done)(long), char *const *names) {
    KEEP(grid[id]);
    KEEP(done);
    KEEP(names);
}

int main(void) {
    struct order order = {7, 3, "rush", {1, 2, 3}};
    KEEP(strlen(*(const char *volatile *)&order.note)); // tracefs reads only resident pages
    return settle(&order, 5);
}
