/* The SHA-256 of an API key, which is all that Sluice keeps of one. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define KEY_HASH_HEX_MAX 65
#define KEY_ID_DIGITS 12 /* the start of a hash, by which operators tell keys apart */

struct key_hash {
    uint8_t bytes[32];
};

struct key_hash key_hash_of(struct slice key);

/* Exactly 64 hexadecimal digits, in either case. */
bool key_hash_from_hex(struct slice hex, struct key_hash *hash);

/* What an operator gives: "sha256:HEX", or the key itself. Never for a client's key, since the
 * hash would then open the door. An error does not quote the text. */
int key_hash_parse(struct slice text, struct key_hash *hash, struct error *error);

/* Lower case. Returns `hex`. */
const char *key_hash_format(const struct key_hash *hash, char hex[static KEY_HASH_HEX_MAX]);

/* Whether the text is shaped like an id. It may still be a key. */
bool key_hash_may_be_id(struct slice text);
