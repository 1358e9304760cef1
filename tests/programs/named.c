// Has a symbol of each kind that a profile must choose a name for. It is looked at, and never run.
// Built with -DPRICE=cost it is another build, with another name for the same code.

// There is no libc for the other architectures.
int puts(const char *);
char *getenv(const char *);
void *malloc(unsigned long);

#ifndef PRICE
#define PRICE price
#endif

long orders[4] = {1, 2, 3, 4};
long zeroed[4];

static inline __attribute__((always_inline)) void round_up(void) {
    __asm__ volatile(".globl in_round_up; .hidden in_round_up; in_round_up = .; nop"); // @round_up
}

static inline __attribute__((always_inline)) void tax(void) {
    round_up(); // @tax
}

long PRICE(long n) {
    zeroed[0]++;
    tax(); // @price
    return orders[n] + puts(getenv("HOME"));
}

void strong(void) { zeroed[1]++; }
void weak_but_longer(void) __attribute__((weak, alias("strong")));
void __underscored(void) __attribute__((alias("strong")));
void brief(void) __attribute__((alias("strong")));

void mangled(void) __asm__("_ZN4shop5totalILj3EEEvPKc");
void mangled(void) { zeroed[2]++; }

__asm__(".text; .globl sizeless; .type sizeless, %function; sizeless: nop; nop; nop; ret");

#ifdef __x86_64__
__asm__(".text; .type doomed, %function; doomed: nop; call strong; .size doomed, . - doomed;"
        ".type innocent, %function; innocent: ret; .size innocent, . - innocent");
#endif

int main(int argc, char **argv) { return PRICE(argc) + (long)malloc(argc); }
