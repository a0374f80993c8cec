/* Keyed hashing (SipHash-2-4) and random bytes, for any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hash_key {
    uint8_t bytes[16];
};

struct hash128 {
    uint64_t low;
    uint64_t high;
};

void random_fill(void *bytes, size_t length);

/* For tables in memory. The key is drawn at start-up, so clients cannot choose collisions. */
uint64_t hash_bytes(const void *data, size_t length);

/* Wide enough to stand for its input. The caller keeps the key. */
struct hash128 hash_wide(const struct hash_key *key, const void *data, size_t length);
