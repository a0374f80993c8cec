#include "store/redis/key_index.h"

void key_index_add(struct pipeline *pipeline, struct slice account, const struct key_hash *hash)
{
    struct key_name set;
    char hex[KEY_HASH_HEX_MAX];

    pipeline_add(pipeline, WORDS(SLICE("SADD"),
                                 layout_account_keys(&pipeline->redis->settings, account, &set),
                                 slice_of(key_hash_format(hash, hex))));
}

void key_index_ask_owners(struct pipeline *pipeline, const struct key_hash *hashes, size_t count)
{
    struct key_name name;

    for (size_t i = 0; i < count; i++)
        pipeline_add(pipeline, WORDS(SLICE("GET"),
                                     layout_key(&pipeline->redis->settings, &hashes[i], &name)));
}

/* A key of the wrong type is named when a request meets it, and must not stop a walk. */
static int run_leniently(struct pipeline *pipeline, struct error *error)
{
    int result = pipeline_run(pipeline, error);

    return result == -EBADMSG ? 0 : result;
}

static int update_chunk(struct pipeline *pipeline, const struct key_hash *hashes, size_t count,
                        struct error *error)
{
    char owners[PIPELINE_CHUNK][ACCOUNT_NAME_SIZE];

    key_index_ask_owners(pipeline, hashes, count);

    int result = run_leniently(pipeline, error);

    if (result < 0)
        return result;
    for (size_t i = 0; i < count; i++)
        if (!slice_to_string(reply_text(pipeline_reply(pipeline, i)), owners[i], sizeof owners[i]))
            owners[i][0] = '\0';
    for (size_t i = 0; i < count; i++)
        if (owners[i][0])
            key_index_add(pipeline, slice_of(owners[i]), &hashes[i]);
    return run_leniently(pipeline, error);
}

int key_index_update(struct pipeline *pipeline, const struct key_hash *hashes, size_t count,
                     struct error *error)
{
    int result = 0;

    for (size_t at = 0; result == 0 && at < count; at += PIPELINE_CHUNK)
        result = update_chunk(pipeline, hashes + at, MIN(count - at, PIPELINE_CHUNK), error);
    return result;
}

int key_index_scan(struct pipeline *pipeline, const char *starting, struct scan_position *position,
                   struct buffer *hashes, struct error *error)
{
    const redisReply *names;
    struct key_hash hash;
    int more = pipeline_scan(pipeline, starting, PIPELINE_CHUNK, position, &names, error);

    for (size_t i = 0; i < reply_count(names); i++)
        if (layout_read_key(&pipeline->redis->settings, reply_text(reply_at(names, i)), &hash))
            buffer_append(hashes, (struct slice){(char *)&hash, sizeof hash});
    return hashes->failed ? error_no_memory(error) : more;
}

int key_index_walk(struct pipeline *pipeline, struct scan_position *position, struct error *error)
{
    CLEANUP(buffer_free) struct buffer hashes = {0};
    int more = key_index_scan(pipeline, LAYOUT_KEYS, position, &hashes, error);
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
