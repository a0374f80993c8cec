#include "base/hash.h"

#include <sodium.h>

static struct hash_key process_key;

void random_fill(void *bytes, size_t length)
{
    randombytes_buf(bytes, length);
}

__attribute__((constructor)) static void draw_process_key(void)
{
    random_fill(&process_key, sizeof process_key);
}

uint64_t hash_bytes(const void *data, size_t length)
{
    uint64_t hash;

    crypto_shorthash_siphash24((unsigned char *)&hash, length ? data : "", length,
                               process_key.bytes);
    return hash;
}

struct hash128 hash_wide(const struct hash_key *key, const void *data, size_t length)
{
    struct hash128 hash;

    crypto_shorthash_siphashx24((unsigned char *)&hash, length ? data : "", length, key->bytes);
    return hash;
}
