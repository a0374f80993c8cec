/* An import is checked whole before anything is written, and then written a chunk at a time, since
 * one command that large would stall every node's requests. */
#include <stdlib.h>

#include "store/redis/accounts.h"
#include "store/redis/key_index.h"
#include "store/redis/rules.h"

/* One pass over an import. `finish` sees each item after the commands of its chunk have run. */
struct pass {
    void (*ask)(struct pipeline *pipeline, const struct account_batch *batch, size_t item);
    int (*finish)(struct pipeline *pipeline, const struct account_batch *batch, size_t item,
                  struct error *error);
    bool over_keys; /* rather than records */
};

static struct slice account_key(struct pipeline *pipeline, const char *name, struct key_name *key)
{
    return layout_account(&pipeline->redis->settings, slice_of(name), key);
}

static void ask_account(struct pipeline *pipeline, const struct account_batch *batch, size_t item)
{
    struct key_name key;

    pipeline_add(pipeline,
                 WORDS(SLICE("HEXISTS"), account_key(pipeline, batch->records[item].name, &key),
                       SLICE("plan")));
}

static int check_account(struct pipeline *pipeline, const struct account_batch *batch, size_t item,
                         struct error *error)
{
    const struct account_record *record = &batch->records[item];

    if (record->plan || reply_integer(pipeline_reply(pipeline, item % PIPELINE_CHUNK)))
        return 0;
    for (size_t earlier = item; earlier-- > 0;)
        if (strcmp(batch->records[earlier].name, record->name) == 0)
            return 0;
    return store_no_such_account(record->name, error);
}

static void ask_owner(struct pipeline *pipeline, const struct account_batch *batch, size_t item)
{
    key_index_ask_owners(pipeline, &batch->keys[item].hash, 1);
}

static int check_owner(struct pipeline *pipeline, const struct account_batch *batch, size_t item,
                       struct error *error)
{
    const struct batch_key *key = &batch->keys[item];
    struct slice owner = reply_text(pipeline_reply(pipeline, item % PIPELINE_CHUNK));

    if (owner.length == 0 || slice_equal(owner, slice_of(batch->records[key->record].name)))
        return 0;
    return store_key_is_taken(&key->hash, owner.data, error);
}

static void set_owner(struct pipeline *pipeline, const struct key_hash *hash, struct slice owner)
{
    struct key_name key;

    pipeline_add(pipeline,
                 WORDS(SLICE("SET"), layout_key(&pipeline->redis->settings, hash, &key), owner));
}

static void write_plan(struct pipeline *pipeline, const struct account_batch *batch, size_t item)
{
    const struct account_record *record = &batch->records[item];
    struct key_name key;

    if (record->plan)
        pipeline_add(pipeline, WORDS(SLICE("HSET"), account_key(pipeline, record->name, &key),
                                     SLICE("plan"), slice_of(record->plan)));
}

static int forget_plan(struct pipeline *pipeline, const struct account_batch *batch, size_t item,
                       struct error *error UNUSED)
{
    if (batch->records[item].plan)
        key_cache_forget_account(&pipeline->redis->keys, batch->records[item].name);
    return 0;
}

static void write_key(struct pipeline *pipeline, const struct account_batch *batch, size_t item)
{
    const struct batch_key *key = &batch->keys[item];
    struct slice owner = slice_of(batch->records[key->record].name);

    key_index_add(pipeline, owner, &key->hash);
    set_owner(pipeline, &key->hash, owner);
}

static int forget_key(struct pipeline *pipeline, const struct account_batch *batch, size_t item,
                      struct error *error UNUSED)
{
    key_cache_forget_key(&pipeline->redis->keys, &batch->keys[item].hash);
    return 0;
}

static const struct pass passes[] = {
    {ask_account, check_account, false},
    {ask_owner, check_owner, true},
    {write_plan, forget_plan, false},
    {write_key, forget_key, true},
};

#define FIRST_WRITING_PASS 2

static int run_pass(struct pipeline *pipeline, size_t number, const struct account_batch *batch,
                    struct store_progress *progress, struct error *error)
{
    const struct pass *pass = &passes[number];
    size_t count = pass->over_keys ? batch->key_count : batch->count;

    for (size_t first = 0; first < count; first += PIPELINE_CHUNK) {
        size_t end = MIN(first + PIPELINE_CHUNK, count);

        for (size_t item = first; item < end; item++)
            pass->ask(pipeline, batch, item);

        int result = pipeline_run(pipeline, error);

        for (size_t item = first; result == 0 && item < end; item++) {
            result = pass->finish(pipeline, batch, item, error);
            if (result < 0)
                progress->failed_record = pass->over_keys ? batch->keys[item].record : item;
        }
        if (result < 0)
            return result;
        progress->done = (number * batch->count + end * batch->count / count) / COUNT_OF(passes);
    }
    return 0;
}

int redis_put_accounts(struct store *store, const struct account_batch *batch,
                       struct store_progress *progress, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    int result = pipeline_open(&pipeline, store->state, error);

    for (size_t i = 0; result == 0 && i < COUNT_OF(passes); i++) {
        result = run_pass(&pipeline, i, batch, progress, error);
        if (result < 0 && i >= FIRST_WRITING_PASS)
            return error_locate(error, result, "part of it may have been saved, so repeat it");
    }
    if (result == 0)
        progress->done = batch->count;
    return result;
}

/* A revoked key stays, with no account, so that no look-up brings it back. */
static int revoke_keys(struct pipeline *pipeline, const struct key_hash *hashes, size_t count,
                       struct error *error)
{
    int result = 0;

    for (size_t first = 0; result == 0 && first < count; first += PIPELINE_CHUNK) {
        size_t end = MIN(first + PIPELINE_CHUNK, count);

        for (size_t i = first; i < end; i++)
            set_owner(pipeline, &hashes[i], SLICE(""));
        result = pipeline_run(pipeline, error);
        for (size_t i = first; i < end; i++)
            key_cache_forget_key(&pipeline->redis->keys, &hashes[i]);
    }
    return result;
}

static void copy_keys(void *context, const struct account_record *account)
{
    buffer_append(context, (struct slice){(const char *)account->keys,
                                          account->key_count * sizeof *account->keys});
}

/* The account goes last, so a removal that fails half way can be repeated. */
int redis_remove_account(struct store *store, const char *name, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(buffer_free) struct buffer keys = {0};
    struct key_name account, set;
    int result = pipeline_open(&pipeline, store->state, error);

    if (result == 0)
        result = key_index_complete(&pipeline, error);
    if (result == 0)
        result = accounts_visit(&pipeline, slice_of(name), copy_keys, &keys, error);
    if (result <= 0)
        return result < 0 ? result : store_no_such_account(name, error);
    if (keys.failed)
        return error_no_memory(error);
    result = revoke_keys(&pipeline, (const void *)keys.data, keys.length / sizeof(struct key_hash),
                         error);
    if (result == 0)
        result = rules_remove_overrides_of(&pipeline, name, error);
    if (result < 0)
        return result;
    pipeline_add(&pipeline,
                 WORDS(SLICE("DEL"), account_key(&pipeline, name, &account),
                       layout_account_keys(&pipeline.redis->settings, slice_of(name), &set)));
    result = pipeline_run(&pipeline, error);
    key_cache_forget_account(&pipeline.redis->keys, name);
    return result;
}

int redis_revoke_key(struct store *store, const struct key_hash *hash, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    int result = pipeline_open(&pipeline, store->state, error);

    return result < 0 ? result : revoke_keys(&pipeline, hash, 1, error);
}
