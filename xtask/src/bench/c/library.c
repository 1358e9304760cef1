/*
 * Ordinary code, written without regard for where a trap is cheap. No exported
 * function calls another, so that one call from outside is exactly one hit.
 */
#include "library.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

long clamp_range(long value, long low, long high)
{
    return value < low ? low : value > high ? high : value;
}

uint64_t mix_bits(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

long common_divisor(long a, long b)
{
    while (b != 0) {
        long rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

long apply_operator(long op, long a, long b)
{
    switch (op) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return b ? a / b : 0;
    case 4: return a & b;
    case 5: return a | b;
    case 6: return a ^ b;
    default: return -1;
    }
}

long count_words(const char *text)
{
    long words = 0;
    for (char previous = ' '; *text; previous = *text++)
        words += previous == ' ' && *text != ' ';
    return words;
}

static uint64_t hash(const char *text)
{
    uint64_t sum = 0;
    while (*text)
        sum = sum * 31 + (unsigned char)*text++;
    return sum;
}

uint64_t hash_text(const char *text)
{
    return hash(text);
}

long parse_port(const char *text)
{
    char *end;
    long port = strtol(text, &end, 10);
    return *end || port < 1 || port > 65535 ? -1 : port;
}

uint64_t checksum_bytes(const void *data, size_t length)
{
    const unsigned char *bytes = data;
    uint64_t low = 0, high = 0;
    for (size_t i = 0; i < length; i++) {
        low += bytes[i];
        high += low;
    }
    return high << 32 | low;
}

long sorted_index(const long *values, size_t count, long wanted)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (values[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void table_insert(struct table *table, struct entry *entry)
{
    struct entry **bucket = &table->buckets[hash(entry->key) % BUCKETS];
    entry->next = *bucket;
    *bucket = entry;
}

long table_lookup(const struct table *table, const char *key)
{
    for (const struct entry *it = table->buckets[hash(key) % BUCKETS]; it; it = it->next)
        if (strcmp(it->key, key) == 0)
            return it->value;
    return -1;
}

const struct node *tree_find(const struct node *root, long key)
{
    while (root && root->key != key)
        root = key < root->key ? root->left : root->right;
    return root;
}

size_t session_pending(const struct session *session)
{
    return session->output->length;
}

void session_retain(struct session *session)
{
    session->references++;
}

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    if (buffer->capacity - buffer->length < length) {
        buffer->capacity = 2 * (buffer->length + length);
        buffer->data = realloc(buffer->data, buffer->capacity);
        if (!buffer->data)
            abort();
    }
    memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
}

long format_size(void *out, size_t capacity, uint64_t bytes)
{
    const char *unit = "BKMGTPE";
    for (; bytes >= 1024; bytes /= 1024)
        unit++;
    return snprintf(out, capacity, "%lu%c", bytes, *unit);
}

char *copy_upper(const char *text)
{
    char *copy = strdup(text);
    for (char *it = copy; it && *it; it++)
        *it = toupper((unsigned char)*it);
    return copy;
}
