/* The library that the benchmark traces: a cross-section of what C libraries export. */
#include <stddef.h>
#include <stdint.h>

enum { BUCKETS = 64 };

struct entry {
    const char *key;
    long value;
    struct entry *next;
};

struct table {
    struct entry *buckets[BUCKETS];
};

struct node {
    long key;
    struct node *left, *right;
};

struct buffer {
    char *data;
    size_t length, capacity;
};

struct session {
    struct buffer *output;
    long references;
};

long clamp_range(long value, long low, long high);
uint64_t mix_bits(uint64_t value);
long common_divisor(long a, long b);
long apply_operator(long op, long a, long b);
long count_words(const char *text);
uint64_t hash_text(const char *text);
long parse_port(const char *text);
uint64_t checksum_bytes(const void *data, size_t length);
long sorted_index(const long *values, size_t count, long wanted);
void table_insert(struct table *table, struct entry *entry);
long table_lookup(const struct table *table, const char *key);
const struct node *tree_find(const struct node *root, long key);
size_t session_pending(const struct session *session);
void session_retain(struct session *session);
void buffer_append(struct buffer *buffer, const void *data, size_t length);
long format_size(void *out, size_t capacity, uint64_t bytes);
char *copy_upper(const char *text);

long starts_with_push(long a, long b);
