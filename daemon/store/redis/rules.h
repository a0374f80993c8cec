/* Bans, allows and overrides in Redis: one hash, a version, and a short log of what changed. */
#pragma once

#include "store/redis/pipeline.h"

/* Adds one of the rules' scripts. The caller then adds its arguments. */
struct buffer *rules_begin_script(struct pipeline *pipeline, const char *script,
                                  size_t argument_count);
struct slice rules_hash_name(const struct redis_settings *settings, struct key_name *name);

/* Applies a chunk of the journal. */
int rules_apply(struct pipeline *pipeline, struct slice words, struct error *error);

/* As in store/backend.h. */
int redis_put_access(struct store *store, const struct access_entry *entries, size_t count,
                     struct store_progress *progress, struct error *error);
int redis_remove_access(struct store *store, enum access_list list, const struct prefix *prefix,
                        struct error *error);
int redis_put_override(struct store *store, const struct override *override, struct error *error);
int redis_remove_override(struct store *store, const struct override *override,
                          struct error *error);

int rules_remove_overrides_of(struct pipeline *pipeline, const char *account, struct error *error);

/* In rules_learn.c. Brings this node's memory up to date from `*version`, which it moves on. From
 * RULES_UNKNOWN, or from before the start of the log, everything is read anew. */
#define RULES_UNKNOWN (-1)
int rules_learn(struct pipeline *pipeline, int64_t *version, struct error *error);
