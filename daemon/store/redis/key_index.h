/* The set of each account's keys, and keys grouped by their first digits, which only operators'
 * commands read.
 *
 * A shortener that writes a key itself knows nothing of these sets, so the nodes add its keys as
 * they hear of them, and walk over all keys after a gap. A set may still name a key that has since
 * gone or moved: readers check each one. */
#pragma once

#include "store/redis/pipeline.h"

/* Adds a command that puts a key in its account's set. */
void key_index_add(struct pipeline *pipeline, struct slice account, const struct key_hash *hash);

/* Adds commands that put keys in their groups: fewest if the keys are sorted. */
void key_index_add_ids(struct pipeline *pipeline, const struct key_hash *hashes, size_t count);

/* Adds commands that read these keys' accounts. */
void key_index_ask_owners(struct pipeline *pipeline, const struct key_hash *hashes, size_t count);

/* Puts these keys in the sets of whichever accounts have them now. */
int key_index_update(struct pipeline *pipeline, const struct key_hash *hashes, size_t count,
                     struct error *error);

/* Appends the indexed hashes in a range, whose ends are in one group. */
int key_index_find(struct pipeline *pipeline, const struct key_range *range, struct buffer *hashes,
                   struct error *error);

/* An import indexes its own keys, so news of them needs no more work. NULL ends it. Any thread. */
void key_index_set_import(struct redis_store *redis, const struct account_batch *batch);
bool key_index_is_imported(struct redis_store *redis, const struct key_hash *hash);

/* Orders whatever starts with a struct key_hash. */
int key_index_compare(const void *a, const void *b);

/* Indexes one step of a walk over all keys; returns as pipeline_scan() does. */
int key_index_walk(struct pipeline *pipeline, struct scan_position *position, struct error *error);

/* Makes a whole walk now, if the follower has yet to finish one that is due. */
int key_index_complete(struct pipeline *pipeline, struct error *error);
