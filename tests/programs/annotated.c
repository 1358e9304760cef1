// A loop with an inlined call, a call to a neighbour, calls to a library and a tail call.
// It includes nothing, so that a cross compiler needs no C library for it.

unsigned long strlen(const char *text);
int puts(const char *text);

long total;

static inline long square(long n) {
    return n * n % 1009; // @inlined
}

__attribute__((noinline, visibility("hidden"))) long leaf(long n) {
    return total += n;
}

__attribute__((noinline)) long work(const char *text, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) {
        sum += square(i); // @inlining
        sum += leaf(sum) + strlen(text + i % 2); // @calling
        if (sum & 64)
            total ^= i;
    }
    if (sum == 7)
        puts(text);
    return leaf(sum);
}

int main(int count, char **words) {
    return work(words[0], 20000000L * count) == 1;
}
