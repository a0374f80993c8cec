#include "store/redis/key_index.h"

#include <stdlib.h>

void key_index_add(struct pipeline *pipeline, struct slice account, const struct key_hash *hash)
{
    struct key_name set;
    char hex[KEY_HASH_HEX_MAX];

    pipeline_add(pipeline, WORDS(SLICE("SADD"),
                                 layout_account_keys(&pipeline->redis->settings, account, &set),
                                 slice_of(key_hash_format(hash, hex))));
}

void key_index_add_ids(struct pipeline *pipeline, const struct key_hash *hashes, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct key_name name;
        struct slice group = layout_ids(&pipeline->redis->settings, &hashes[first], &name);
        struct buffer *command = pipeline_begin(pipeline, redis_slot(pipeline->redis, group));

        while (end < count && memcmp(&hashes[first], &hashes[end], LAYOUT_ID_GROUP_BYTES) == 0)
            end++;
        command_begin(command, 2 + 2 * (end - first));
        command_add(command, SLICE("HSET"));
        command_add(command, group);
        for (size_t i = first; i < end; i++) {
            command_add(command, (struct slice){(const char *)&hashes[i], sizeof hashes[i]});
            command_add(command, SLICE(""));
        }
    }
}

int key_index_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct key_hash));
}

int key_index_find(struct pipeline *pipeline, const struct key_range *range, struct buffer *hashes,
                   struct error *error)
{
    struct key_name name;

    pipeline_add(pipeline, WORDS(SLICE("HKEYS"),
                                 layout_ids(&pipeline->redis->settings, &range->first, &name)));

    int result = pipeline_run(pipeline, error);
    const redisReply *group = pipeline_reply(pipeline, 0);

    for (size_t i = 0; i < reply_count(group); i++) {
        struct slice hash = reply_text(reply_at(group, i));

        if (hash.length == sizeof(struct key_hash) &&
            key_index_compare(hash.data, &range->first) >= 0 &&
            key_index_compare(hash.data, &range->last) <= 0)
            buffer_append(hashes, hash);
    }
    return hashes->failed ? error_no_memory(error) : result;
}

void key_index_set_import(struct redis_store *redis, const struct account_batch *batch)
{
    pthread_mutex_lock(&redis->import_lock);
    redis->import = batch;
    pthread_mutex_unlock(&redis->import_lock);
}

bool key_index_is_imported(struct redis_store *redis, const struct key_hash *hash)
{
    pthread_mutex_lock(&redis->import_lock);
    const struct account_batch *batch = redis->import;
    bool found = batch && bsearch(hash, batch->keys, batch->key_count, sizeof *batch->keys,
                                  key_index_compare);
    pthread_mutex_unlock(&redis->import_lock);
    return found;
}

void key_index_ask_owners(struct pipeline *pipeline, const struct key_hash *hashes, size_t count)
{
    struct key_name name;

    for (size_t i = 0; i < count; i++)
        pipeline_add(pipeline, WORDS(SLICE("GET"),
                                     layout_key(&pipeline->redis->settings, &hashes[i], &name)));
}

static int update_chunk(struct pipeline *pipeline, const struct key_hash *hashes, size_t count,
                        struct error *error)
{
    char owners[PIPELINE_CHUNK][ACCOUNT_NAME_SIZE];

    key_index_ask_owners(pipeline, hashes, count);

    int result = pipeline_run_leniently(pipeline, error);

    if (result < 0)
        return result;
    for (size_t i = 0; i < count; i++)
        if (!slice_to_string(reply_text(pipeline_reply(pipeline, i)), owners[i], sizeof owners[i]))
            owners[i][0] = '\0';
    for (size_t i = 0; i < count; i++) {
        if (!owners[i][0])
            continue;
        key_index_add(pipeline, slice_of(owners[i]), &hashes[i]);
        key_index_add_ids(pipeline, &hashes[i], 1);
    }
    return pipeline_run_leniently(pipeline, error);
}

int key_index_update(struct pipeline *pipeline, const struct key_hash *hashes, size_t count,
                     struct error *error)
{
    int result = 0;

    for (size_t at = 0; result == 0 && at < count; at += PIPELINE_CHUNK)
        result = update_chunk(pipeline, hashes + at, MIN(count - at, PIPELINE_CHUNK), error);
    return result;
}

static int scan_keys(struct pipeline *pipeline, struct scan_position *position,
                     struct buffer *hashes, struct error *error)
{
    const redisReply *names;
    struct key_hash hash;
    int more = pipeline_scan(pipeline, LAYOUT_KEYS, PIPELINE_CHUNK, position, &names, error);

    for (size_t i = 0; i < reply_count(names); i++)
        if (layout_read_key(&pipeline->redis->settings, reply_text(reply_at(names, i)), &hash))
            buffer_append(hashes, (struct slice){(char *)&hash, sizeof hash});
    return hashes->failed ? error_no_memory(error) : more;
}

int key_index_walk(struct pipeline *pipeline, struct scan_position *position, struct error *error)
{
    CLEANUP(buffer_free) struct buffer hashes = {0};
    int more = scan_keys(pipeline, position, &hashes, error);
    int result = more < 0 ? more
                          : key_index_update(pipeline, (const void *)hashes.data,
                                             hashes.length / sizeof(struct key_hash), error);

    return result < 0 ? result : more;
}

int key_index_complete(struct pipeline *pipeline, struct error *error)
{
    struct redis_store *redis = pipeline->redis;
    struct scan_position position = {0};
    uint64_t due = redis->index_walks_due;
    int result = due != redis->index_walks_done;

    while (result > 0)
        result = key_index_walk(pipeline, &position, error);
    if (result == 0)
        redis->index_walks_done = due;
    return result;
}
