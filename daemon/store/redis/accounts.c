#include "store/redis/accounts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/redis/key_index.h"

struct found_account {
    struct account account;
    size_t first_key, key_count;
};

struct reading {
    struct buffer accounts; /* of struct found_account */
    struct buffer hashes;   /* of struct key_hash, account by account */
};

static void free_reading(struct reading *reading)
{
    buffer_free(&reading->accounts);
    buffer_free(&reading->hashes);
}

static void add_found(struct reading *reading, struct slice name, struct slice plan,
                      const redisReply *members)
{
    struct found_account found = {.first_key = reading->hashes.length / sizeof(struct key_hash)};
    struct key_hash hash;

    if (plan.length == 0 || !slice_to_string(plan, found.account.plan, PLAN_NAME_SIZE) ||
        !slice_to_string(name, found.account.name, ACCOUNT_NAME_SIZE))
        return;
    for (size_t i = 0; i < reply_count(members); i++) {
        if (key_hash_from_hex(reply_text(reply_at(members, i)), &hash)) {
            buffer_append(&reading->hashes, (struct slice){(char *)&hash, sizeof hash});
            found.key_count++;
        }
    }
    buffer_append(&reading->accounts, (struct slice){(char *)&found, sizeof found});
}

static int read_accounts(struct pipeline *pipeline, struct slice names, struct reading *reading,
                         struct error *error)
{
    const struct redis_settings *settings = &pipeline->redis->settings;
    struct key_name key;

    for (struct slice rest = names; rest.length;) {
        struct slice name = slice_cut(&rest, '\0');

        pipeline_add(pipeline,
                     WORDS(SLICE("HGET"), layout_account(settings, name, &key), SLICE("plan")));
        pipeline_add(pipeline, WORDS(SLICE("SMEMBERS"), layout_account_keys(settings, name, &key)));
    }
    int result = pipeline_run(pipeline, error);

    for (size_t i = 0; result == 0 && names.length; i += 2)
        add_found(reading, slice_cut(&names, '\0'), reply_text(pipeline_reply(pipeline, i)),
                  pipeline_reply(pipeline, i + 1));
    return reading->accounts.failed || reading->hashes.failed ? error_no_memory(error) : result;
}

/* Moves the keys that are still their accounts' to the front of each account's run. */
static int drop_strayed_keys(struct pipeline *pipeline, struct reading *reading,
                             struct error *error)
{
    struct found_account *found = (void *)reading->accounts.data;
    struct key_hash *hashes = (void *)reading->hashes.data;
    size_t total = reading->hashes.length / sizeof *hashes;

    for (size_t i = 0; i < reading->accounts.length / sizeof *found; i++) {
        size_t first = found[i].first_key, kept = 0;

        for (size_t at = first; at < first + found[i].key_count; at++) {
            if (at % PIPELINE_CHUNK == 0) {
                key_index_ask_owners(pipeline, hashes + at, MIN(total - at, PIPELINE_CHUNK));

                int result = pipeline_run_leniently(pipeline, error);

                if (result < 0)
                    return result;
            }
            if (slice_equal(reply_text(pipeline_reply(pipeline, at % PIPELINE_CHUNK)),
                            slice_of(found[i].account.name)))
                hashes[first + kept++] = hashes[at];
        }
        found[i].key_count = kept;
    }
    return 0;
}

int accounts_visit(struct pipeline *pipeline, struct slice names, account_visitor *visit,
                   void *context, struct error *error)
{
    CLEANUP(free_reading) struct reading reading = {0};
    int result = read_accounts(pipeline, names, &reading, error);

    if (result < 0 || (result = drop_strayed_keys(pipeline, &reading, error)) < 0)
        return result;

    const struct found_account *found = (void *)reading.accounts.data;
    size_t count = reading.accounts.length / sizeof *found;

    for (size_t i = 0; i < count; i++) {
        struct account_record record = {found[i].account.name, found[i].account.plan, NULL, 0};

        if (found[i].key_count) {
            struct key_hash *keys = (struct key_hash *)reading.hashes.data + found[i].first_key;

            qsort(keys, found[i].key_count, sizeof *keys, key_index_compare);
            record.keys = keys;
            record.key_count = found[i].key_count;
        }
        visit(context, &record);
    }
    return (int)count;
}

int redis_get_account(struct store *store, const char *name, account_visitor *visit, void *context,
                      struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    int result = pipeline_open(&pipeline, store->state, error);

    if (result == 0)
        result = accounts_visit(&pipeline, slice_of(name), visit, context, error);
    return result == 0 ? store_no_such_account(name, error) : MIN(result, 0);
}

int redis_list_accounts(struct store *store, struct store_page *page, account_visitor *visit,
                        void *context, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(buffer_free) struct buffer names = {0};
    struct slice cursor = slice_of(page->cursor);
    struct scan_position position = {0};
    size_t count = 0, wanted = MAX(page->page_size, 1);
    int more = 1, result = pipeline_open(&pipeline, store->state, error);

    if (cursor.length &&
        !(slice_to_number(slice_cut(&cursor, '-'), PRIMARIES_MAX, &position.primary) &&
          slice_to_number(cursor, UINT64_MAX, &position.cursor)))
        return store_bad_cursor(error);
    if (result < 0 || (!page->cursor[0] && (result = key_index_complete(&pipeline, error)) < 0))
        return result;
    for (size_t effort = MIN(wanted, PIPELINE_CHUNK); more > 0 && count < wanted;) {
        const redisReply *keys;
        char name[ACCOUNT_NAME_SIZE];

        more = pipeline_scan(&pipeline, LAYOUT_ACCOUNTS, effort, &position, &keys, error);
        for (size_t i = 0; i < reply_count(keys); i++, count++)
            if (layout_read_account(&pipeline.redis->settings, reply_text(reply_at(keys, i)), name))
                buffer_append(&names, (struct slice){name, strlen(name) + 1});
        if (reply_count(keys) == 0)
            effort = MIN(2 * effort, PIPELINE_CHUNK);
    }
    if (more < 0 || names.failed)
        return more < 0 ? more : error_no_memory(error);
    result = accounts_visit(&pipeline, buffer_slice(&names), visit, context, error);
    if (result < 0)
        return result;
    page->cursor[0] = '\0';
    if (more)
        snprintf(page->cursor, sizeof page->cursor, "%" PRIu64 "-%" PRIu64, position.primary,
                 position.cursor);
    return 0;
}

/* A short id is one that a listing showed, so the index has it unless it was worked out by hand. */
static int gather_candidates(struct pipeline *pipeline, const struct key_range *range,
                             struct buffer *hashes, struct error *error)
{
    if (key_index_compare(&range->first, &range->last) == 0) {
        buffer_append(hashes, (struct slice){(const char *)&range->first, sizeof range->first});
        return hashes->failed ? error_no_memory(error) : 0;
    }
    int result = key_index_find(pipeline, range, hashes, error);

    if (result < 0 || hashes->length || (result = key_index_complete(pipeline, error)) < 0)
        return result;
    return key_index_find(pipeline, range, hashes, error);
}

int redis_find_key(struct store *store, const struct key_range *range, struct key_hash *hash,
                   struct account *account, struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(buffer_free) struct buffer candidates = {0};
    struct key_name key;
    size_t matches = 0;
    int result = pipeline_open(&pipeline, store->state, error);

    if (result < 0 || (result = gather_candidates(&pipeline, range, &candidates, error)) < 0)
        return result;

    const struct key_hash *hashes = (const void *)candidates.data;
    size_t count = candidates.length / sizeof *hashes;

    key_index_ask_owners(&pipeline, hashes, count);
    result = pipeline_run(&pipeline, error);
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct slice owner = reply_text(pipeline_reply(&pipeline, i));

        if (owner.length && slice_to_string(owner, account->name, ACCOUNT_NAME_SIZE)) {
            *hash = hashes[i];
            matches++;
        }
    }
    if (result < 0 || (result = store_key_matches(range, matches, error)) < 0)
        return result;

    struct slice name = layout_account(&pipeline.redis->settings, slice_of(account->name), &key);

    pipeline_add(&pipeline, WORDS(SLICE("HGET"), name, SLICE("plan")));
    result = pipeline_run(&pipeline, error);
    if (!slice_to_string(reply_text(pipeline_reply(&pipeline, 0)), account->plan, PLAN_NAME_SIZE))
        account->plan[0] = '\0';
    return result;
}
