/* The names of our keys in Redis. docs/redis.md describes them; a change needs a new version. */
#pragma once

#include "base/buffer.h"
#include "store/redis/settings.h"
#include "store/session.h"

#define LAYOUT_VERSION 1

/* After the prefix. */
#define LAYOUT_VERSION_KEY "layout"
#define LAYOUT_KEYS "key:"
#define LAYOUT_ACCOUNTS "account:"
#define LAYOUT_RULES_CHANNEL "rules"

/* Keys whose hashes agree this far share an `ids:` hash. A key's id is never shorter. */
#define LAYOUT_ID_GROUP_BYTES 2

struct key_name {
    char text[REDIS_PREFIX_SIZE + ACCOUNT_NAME_SIZE + 80];
};

/* Each of these writes into `name` and returns what it wrote. Accounts' names are valid. */
struct slice layout_name(const struct redis_settings *settings, const char *rest,
                         struct key_name *name);
struct slice layout_key(const struct redis_settings *settings, const struct key_hash *hash,
                        struct key_name *name);
struct slice layout_ids(const struct redis_settings *settings, const struct key_hash *hash,
                        struct key_name *name);
struct slice layout_account(const struct redis_settings *settings, struct slice account,
                            struct key_name *name);
struct slice layout_account_keys(const struct redis_settings *settings, struct slice account,
                                 struct key_name *name);

/* The inverses; false for any other key. */
bool layout_read_key(const struct redis_settings *settings, struct slice name,
                     struct key_hash *hash);
bool layout_read_account(const struct redis_settings *settings, struct slice name,
                         char account[static ACCOUNT_NAME_SIZE]);

/* A pattern for SCAN: all that starts with the prefix and then `rest`, which needs no escapes. */
void layout_append_pattern(const struct redis_settings *settings, const char *rest,
                           struct buffer *pattern);

void layout_append_counter(const struct redis_settings *settings, const struct counter_name *name,
                           enum limit_kind kind, struct buffer *key);
