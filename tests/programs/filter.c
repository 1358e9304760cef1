// Calls visit() for each row of a table, the last one in a thread named "straggler".
//
// Given a topic instead, it prints that topic's conditions, each with the rows that it is true of.
// So what a filter means is settled by the C compiler.

#include "fixture.h"
#include <pthread.h>

enum colour { RED, GREEN = 5, BLUE = -2 };

struct row {
    const char *name;
    enum colour colour;
    signed char tiny;
    unsigned char byte;
    int nibble : 4;
    const struct row *next;
};

static const struct row rows[] = {
    {"alpha", RED, -1, 255, -8, &rows[1]},
    {"alphabet", GREEN, 1, 1, 7, &rows[2]},
    {"beta", BLUE, -128, 128, -1, NULL},
    {"", GREEN, 127, 0, 0, &rows[0]},
    {"a.b/alpha", RED, 0, 16, 3, NULL},
    {"gamma", BLUE, -5, 200, -3, &rows[4]},
};
static const int ints[] = {-7, 0, 2, 3, 12, -1};
static const unsigned unsigneds[] = {1, UINT32_MAX, 2, 0x80000000, 5, 0};
static const long longs[] = {-5000000000, 5000000000, 0, -1, 12, INT64_MIN};
static const unsigned long sizes[] = {0, UINT64_MAX, 4096, 4097, 1ul << 63, 7};

OPAQUE void visit(int id, int i, unsigned u, long l, unsigned long size, const struct row *r) {
    KEEP(id);
    KEEP(i);
    KEEP(u);
    KEEP(l);
    KEEP(size);
    KEEP(r);
}

#define CONDITION(its_topic, ...)                         \
    if (strcmp(topic, its_topic) == 0) {                  \
        printf("%s\t", #__VA_ARGS__);                     \
        for (int id = 0; id < (int)COUNT(rows); id++) {   \
            int i = ints[id];                             \
            unsigned u = unsigneds[id];                   \
            long l = longs[id];                           \
            unsigned long size = sizes[id];               \
            const struct row *r = &rows[id];              \
            if (__VA_ARGS__)                              \
                printf(" %d", id);                        \
        }                                                 \
        putchar('\n');                                    \
    }

static void print_conditions(const char *topic) {
    CONDITION("operators", i >= 2 && i <= 3 || l < -1 && i != -1)
    CONDITION("operators", i * 3 - id == 4 || i % 5 == -2 || l / 5 == 2)
    CONDITION("operators", ((id << 2 | 1) ^ 0x4) & ~3 & 12)
    CONDITION("operators", !i || -i > 5)

    CONDITION("precedence", id + i * 2 == 6 || id - 2 - 1 == 1)
    CONDITION("precedence", id == 0 || id == 1 && i == 2)
    CONDITION("precedence", id & 2 == 2)
    CONDITION("precedence", 1 << id + 1 == 32 | id ^ 5 & id)

    CONDITION("signedness", i < 0 && l < 0 && r->tiny < 0 && r->nibble < 0 && r->byte > 127)
    CONDITION("signedness", size > 4096 && u > 4)
    CONDITION("signedness", i < u)
    CONDITION("signedness", u + 1 == 0 || u == 0x80000000)
    CONDITION("signedness", i >> 1 == -4 || size >> 63 == 1 || l / 2 == 0 && l < 0)

    CONDITION("short-circuit", r->next == NULL || r->next->byte == 1)
    CONDITION("short-circuit", !(r->next && r->next->tiny < 0))

    CONDITION("enumerators", r->colour == GREEN)
    CONDITION("enumerators", r->colour != RED && r->colour <= BLUE)
}

static void visit_row(int id) {
    visit(id, ints[id], unsigneds[id], longs[id], sizes[id], &rows[id]);
}

static void *straggle(void *unused) {
    pthread_setname_np(pthread_self(), "straggler");
    visit_row(COUNT(rows) - 1);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc == 2) {
        print_conditions(argv[1]);
        return 0;
    }
    pthread_t straggler;
    for (size_t id = 0; id < COUNT(rows) - 1; id++)
        visit_row(id);
    MUST(pthread_create(&straggler, NULL, straggle, NULL) == 0);
    pthread_join(straggler, NULL);
}
