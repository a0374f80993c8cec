#include "base/key_hash.h"

/* The EVP interface allocates for each digest, which triples the cost of a short one. */
#define OPENSSL_API_COMPAT 10101
#include <ctype.h>
#include <openssl/sha.h>
#include <sodium.h>

struct key_hash key_hash_of(struct slice key)
{
    struct key_hash hash;
    SHA256_CTX context;

    SHA256_Init(&context);
    SHA256_Update(&context, key.data, key.length);
    SHA256_Final(hash.bytes, &context);
    return hash;
}

bool key_hash_from_hex(struct slice hex, struct key_hash *hash)
{
    struct key_hash parsed;

    if (hex.length != 2 * sizeof parsed ||
        sodium_hex2bin(parsed.bytes, sizeof parsed, hex.data, hex.length, NULL, NULL, NULL) != 0)
        return false;
    *hash = parsed;
    return true;
}

int key_hash_parse(struct slice text, struct key_hash *hash, struct error *error)
{
    text = slice_trim(text);
    if (slice_skip_fold(&text, SLICE("sha256:")))
        return key_hash_from_hex(text, hash)
                   ? 0
                   : error_set(error, EINVAL, "\"sha256:\" must be followed by 64 hex digits");
    if (text.length == 0)
        return error_set(error, EINVAL, "the key is empty");
    *hash = key_hash_of(text);
    return 0;
}

const char *key_hash_format(const struct key_hash *hash, char hex[static KEY_HASH_HEX_MAX])
{
    return sodium_bin2hex(hex, KEY_HASH_HEX_MAX, hash->bytes, sizeof hash->bytes);
}

bool key_hash_may_be_id(struct slice text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!isxdigit((uint8_t)text.data[i]))
            return false;
    return text.length == KEY_ID_DIGITS;
}
