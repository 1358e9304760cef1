// Values of every kind, in every place that a compiler keeps them. main() calls each function once.

#include "fixture.h"
#include <pthread.h>

enum tier { BASIC, GOLD = 7, BANNED = -1 };

struct point {
    int x, y;
};

struct pair {
    long first, second;
};

struct triple {
    long a, b, c;
};

typedef struct user {
    const char *name;
    char country[4];
} user_t;

struct request {
    unsigned long id;
    const user_t *user;
    enum tier tier, unnamed_tier;
    bool urgent;
    char grade;
    struct {
        unsigned ready : 1;
        int delta : 5;
        unsigned long wide : 40;
    } bits;
    short history[3];
    struct point origin;
    union {
        int as_signed;
        unsigned as_unsigned;
    };
    void *cookie;
};

long global = -9;
const char *greeting = "hello";
struct point corners[2] = {{1, 2}, {3, 4}};
static volatile unsigned short file_static = 65535;
__thread int per_thread = 10;

// It returns its argument, which the optimiser cannot tell.
OPAQUE long note(long value) {
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

// The last two do not fit in registers.
OPAQUE void integers(int8_t s8, uint8_t u8, int16_t s16, uint16_t u16, int32_t s32, uint32_t u32,
                     int64_t s64, uint64_t u64) {
    note(s8 + u8 + s16 + u16 + (long)s32 + u32 + (s64 ^ u64));
}

OPAQUE void members(const struct request *req) { KEEP(req); }

OPAQUE void elements(int a[], short grid[][3], const char **words, const struct point *points) {
    KEEP(a);
    KEEP(grid);
    KEEP(words);
    KEEP(points);
}

// In one register, in two, and on the stack.
OPAQUE void by_value(struct point point, struct pair pair, struct triple triple) {
    note(point.x), note(point.y), note(pair.first), note(pair.second);
    note(triple.a + triple.b + triple.c);
}

OPAQUE long locals(long n) {
    static volatile int calls = 40;
    const int constant = 12;
    long in_register = note(n + 1);
    long computed = in_register * 2 + 1;
    struct pair in_pieces = {note(20), note(30)};
    int on_stack[2] = {5, 6};
    KEEP(&on_stack[0]);
    calls++;
    note(0); // @locals
    {
        long n = note(77);
        note(1); // @shadowed
        KEEP(n);
    }
    KEEP(in_pieces.first);
    KEEP(in_pieces.second);
    KEEP(&on_stack[0]);
    (void)computed;
    return note(in_register + constant) + n;
}

OPAQUE long forgets(long kept) {
    long spent = note(5);
    note(spent);
    note(0); // @forgotten
    return note(kept) + 1;
}

OPAQUE void reals(double ratio, float scale, int count, const double *stored) {
    note(ratio * scale * count * *stored);
}

OPAQUE void in_thread(void) { note(per_thread); }

static void *second_thread(void *unused) {
    per_thread += 1;
    in_thread();
    return NULL;
}

int main(void) {
    user_t user = {"Ada", "UK"};
    struct request request = {
        .id = 1234567890123,
        .user = &user,
        .tier = BANNED,
        .unnamed_tier = 3,
        .urgent = true,
        .grade = 'A',
        .bits = {1, -11, 0xfedcba9876},
        .history = {-1, 2, -3},
        .origin = {8, -9},
        .as_signed = -2,
        .cookie = (void *)0xc00c1e,
    };
    pthread_t thread;

    integers(-128, 255, -32768, 65535, INT32_MIN, UINT32_MAX, INT64_MIN, UINT64_MAX);
    members(&request);
    elements((int[]){10, -20, 30}, (short[][3]){{1, 2, 3}, {4, 5, 6}},
             (const char *[]){"zero", "one"}, corners);
    by_value((struct point){1, -2}, (struct pair){3, -4}, (struct triple){5, -6, 7});
    note(locals(100) + file_static);
    note(forgets(8));
    reals(1.5, -0.25f, 3, &(double){6.125});

    per_thread = 20;
    MUST(pthread_create(&thread, NULL, second_thread, NULL) == 0);
    pthread_join(thread, NULL);
    in_thread();
}
