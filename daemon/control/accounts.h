/* The endpoints of accounts and their keys. They block, so they run on the thread pool. */
#pragma once

#include "control/call.h"

#define HASH_PREFIX "sha256:"
#define HASH_TEXT_MAX (sizeof HASH_PREFIX + KEY_HASH_HEX_MAX)

call_handler accounts_set, accounts_show, accounts_list, accounts_export, accounts_remove;
call_handler accounts_add_key, accounts_list_keys, accounts_revoke_key;

/* Sets `call->account` from the store. */
int accounts_find(struct call *call, const char *name);

/* Text that could be a key or an id is tried as a key first. Returns -ENOENT for an id that matches
 * nothing. For any other key that the store lacks, `call->account` stays empty. */
int accounts_resolve_key(struct call *call, const char *text, struct key_hash *hash);

/* Writes "sha256:HEX" and returns `text`. */
const char *accounts_format_hash(const struct key_hash *hash, char text[static HASH_TEXT_MAX]);

/* Writes the start of the hash, by which operators tell keys apart; null for NULL. */
void accounts_put_key_id(struct json_writer *reply, const char *name, const struct key_hash *hash);

/* Says that the file has no such plan, and what may have been meant. Returns -ENOENT. */
int accounts_describe_missing_plan(struct call *call, const char *name);
