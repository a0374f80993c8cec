/* The endpoints of keys, and how keys are named to operators. The endpoints block, so they run on
 * the thread pool. */
#pragma once

#include "control/call.h"

#define HASH_PREFIX "sha256:"
#define HASH_TEXT_MAX (sizeof HASH_PREFIX + KEY_HASH_HEX_MAX)

call_handler keys_add, keys_list, keys_revoke;

/* Text that could be a key or an id is tried as a key first. Returns -ENOENT for an id that matches
 * nothing. For any other key that the store lacks, `call->account` stays empty. */
int keys_resolve(struct call *call, const char *text, struct key_hash *hash);

/* Writes "sha256:HEX" and returns `text`. */
const char *keys_format_hash(const struct key_hash *hash, char text[static HASH_TEXT_MAX]);

/* Writes the start of the hash, by which operators tell keys apart; null for NULL. */
void keys_put_id(struct json_writer *reply, const char *name, const struct key_hash *hash);

void keys_put_hash(struct json_writer *reply, const char *name, const struct key_hash *hash);
