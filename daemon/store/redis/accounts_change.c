/* An import is checked whole, under the journal's lock, before any of it is staged. */
#include <stdlib.h>

#include "store/redis/accounts.h"
#include "store/redis/journal.h"
#include "store/redis/key_index.h"
#include "store/redis/rules.h"

/* Of an import's progress, each check takes one part, and applying it the rest. */
#define PROGRESS_PARTS 6

enum { WAS_REVOKED = 1 };

/* One pass over an import. `judge` sees each item after the commands of its chunk have run, and
 * returns zero, WAS_REVOKED for a key, or a negative errno. */
struct check {
    void (*ask)(struct pipeline *pipeline, const struct account_batch *batch, size_t item);
    int (*judge)(struct pipeline *pipeline, const struct account_batch *batch, size_t item,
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
    const redisReply *reply = pipeline_reply(pipeline, item % PIPELINE_CHUNK);
    struct slice owner = reply_text(reply);

    if (owner.length == 0)
        return reply && reply->type == REDIS_REPLY_STRING ? WAS_REVOKED : 0;
    if (slice_equal(owner, slice_of(batch->records[key->record].name)))
        return 0;
    return store_key_is_taken(&key->hash, owner.data, error);
}

static const struct check checks[] = {
    {ask_account, check_account, false},
    {ask_owner, check_owner, true},
};

static int run_check(struct journal *journal, size_t number, const struct account_batch *batch,
                     struct store_progress *progress, struct error *error)
{
    const struct check *check = &checks[number];
    size_t count = check->over_keys ? batch->key_count : batch->count;

    for (size_t first = 0; first < count; first += PIPELINE_CHUNK) {
        size_t end = MIN(first + PIPELINE_CHUNK, count);

        for (size_t item = first; item < end; item++)
            check->ask(journal->pipeline, batch, item);

        int result = pipeline_run(journal->pipeline, error);

        for (size_t item = first; result >= 0 && item < end; item++) {
            result = check->judge(journal->pipeline, batch, item, error);
            if (result == WAS_REVOKED)
                store_note_revival(progress, batch->keys[item].record);
            if (result < 0)
                progress->failed_record = check->over_keys ? batch->keys[item].record : item;
        }
        if (result < 0 || (result = journal_renew(journal, error)) < 0)
            return result;
        progress->done = (number * batch->count + end * batch->count / count) / PROGRESS_PARTS;
    }
    return 0;
}

/* Plans go first, so that a key never names an account that is yet to come. */
static int stage(struct journal *journal, const struct account_batch *batch, struct error *error)
{
    const struct account_record *records = batch->records;
    char hex[KEY_HASH_HEX_MAX];
    int result = 0;

    for (size_t i = 0; result == 0 && i < batch->count; i++)
        if (records[i].plan)
            result =
                journal_stage(journal, CHUNK_PLANS,
                              WORDS(slice_of(records[i].name), slice_of(records[i].plan)), error);
    for (size_t i = 0; result == 0 && i < batch->key_count; i++)
        result = journal_stage(journal, CHUNK_KEYS,
                               WORDS(slice_of(key_hash_format(&batch->keys[i].hash, hex)),
                                     slice_of(records[batch->keys[i].record].name)),
                               error);
    return result;
}

int redis_put_accounts(struct store *store, const struct account_batch *batch,
                       struct store_progress *progress, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(journal_unlock) struct journal journal = {0};
    int result = pipeline_open(&pipeline, store->state, error);

    if (result == 0)
        result = journal_lock(&journal, &pipeline, error);
    for (size_t i = 0; result == 0 && i < COUNT_OF(checks); i++)
        result = run_check(&journal, i, batch, progress, error);
    if (result < 0 || (result = stage(&journal, batch, error)) < 0)
        return result;
    key_index_set_import(pipeline.redis, batch->key_count > PIPELINE_CHUNK ? batch : NULL);
    result = journal_commit(&journal, progress, batch->count, error);
    key_index_set_import(pipeline.redis, NULL);
    return result;
}

static bool cut_name(struct slice *words, char name[static ACCOUNT_NAME_SIZE])
{
    return words->length && slice_to_string(slice_cut(words, '\0'), name, ACCOUNT_NAME_SIZE);
}

int accounts_apply_plans(struct pipeline *pipeline, struct slice words, struct error *error)
{
    char name[ACCOUNT_NAME_SIZE];
    struct key_name key;

    for (struct slice rest = words; cut_name(&rest, name);) {
        struct slice plan = slice_cut(&rest, '\0');

        pipeline_add(pipeline,
                     WORDS(SLICE("HSET"), account_key(pipeline, name, &key), SLICE("plan"), plan));
    }
    int result = pipeline_run_leniently(pipeline, error);

    for (; cut_name(&words, name); slice_cut(&words, '\0'))
        key_cache_forget_account(&pipeline->redis->keys, name);
    return result;
}

static void set_owner(struct pipeline *pipeline, const struct key_hash *hash, struct slice owner)
{
    struct key_name key;

    pipeline_add(pipeline,
                 WORDS(SLICE("SET"), layout_key(&pipeline->redis->settings, hash, &key), owner));
}

static int write_keys(struct pipeline *pipeline, const struct key_hash *hashes, size_t count,
                      struct error *error)
{
    int result = pipeline_run_leniently(pipeline, error);

    for (size_t i = 0; i < count; i++)
        key_cache_forget_key(&pipeline->redis->keys, &hashes[i]);
    return result;
}

int accounts_apply_keys(struct pipeline *pipeline, struct slice words, struct error *error)
{
    struct key_hash hashes[PIPELINE_CHUNK];
    char owner[ACCOUNT_NAME_SIZE];
    size_t count = 0;

    for (; count < PIPELINE_CHUNK && key_hash_from_hex(slice_cut(&words, '\0'), &hashes[count]) &&
           cut_name(&words, owner);
         count++) {
        key_index_add(pipeline, slice_of(owner), &hashes[count]);
        set_owner(pipeline, &hashes[count], slice_of(owner));
    }
    key_index_add_ids(pipeline, hashes, count);
    return write_keys(pipeline, hashes, count, error);
}

/* A revoked key stays, with no account, so that no look-up brings it back. */
static int revoke_keys(struct journal *journal, const struct key_hash *hashes, size_t count,
                       struct error *error)
{
    int result = 0;

    for (size_t first = 0; result == 0 && first < count; first += PIPELINE_CHUNK) {
        size_t length = MIN(count - first, PIPELINE_CHUNK);

        if ((result = journal_renew(journal, error)) < 0)
            break;
        for (size_t i = 0; i < length; i++)
            set_owner(journal->pipeline, &hashes[first + i], SLICE(""));
        result = write_keys(journal->pipeline, hashes + first, length, error);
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
    CLEANUP(journal_unlock) struct journal journal = {0};
    CLEANUP(buffer_free) struct buffer keys = {0};
    struct key_name account, set;
    int result = pipeline_open(&pipeline, store->state, error);

    if (result == 0)
        result = key_index_complete(&pipeline, error);
    if (result == 0)
        result = journal_lock(&journal, &pipeline, error);
    if (result == 0)
        result = accounts_visit(&pipeline, slice_of(name), copy_keys, &keys, error);
    if (result <= 0)
        return result < 0 ? result : store_no_such_account(name, error);
    if (keys.failed)
        return error_no_memory(error);
    result = revoke_keys(&journal, (const void *)keys.data, keys.length / sizeof(struct key_hash),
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
    CLEANUP(journal_unlock) struct journal journal = {0};
    int result = pipeline_open(&pipeline, store->state, error);

    if (result == 0)
        result = journal_lock(&journal, &pipeline, error);
    return result < 0 ? result : revoke_keys(&journal, hash, 1, error);
}
