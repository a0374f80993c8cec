#include "store/redis/journal.h"

#include <sodium.h>

#include "base/log.h"
#include "store/redis/accounts.h"
#include "store/redis/rules.h"

#define COMMITTED "{journal}:committed"

enum { LEASE_MS = 2000, LOCK_POLL_MS = 5, LOCK_PATIENCE_S = 30 };

/* -EBUSY if the lock is another's. */
static int act(struct journal *journal, struct slice action, struct slice argument,
               struct error *error)
{
    struct pipeline *pipeline = journal->pipeline;
    const struct redis_settings *settings = &pipeline->redis->settings;
    struct key_name holder, staged, committed;
    struct slice first = layout_name(settings, "{journal}:holder", &holder);
    char lease[NUMBER_TEXT_MAX];

    command_write(pipeline_begin(pipeline, redis_slot(pipeline->redis, first)),
                  WORDS(SLICE("EVAL"), slice_of(redis_journal_lua), SLICE("3"), first,
                        layout_name(settings, "{journal}:staged", &staged),
                        layout_name(settings, COMMITTED, &committed), action,
                        slice_of(journal->token),
                        number_format(LEASE_MS + link_recovery_ms(settings), lease), argument));

    int result = pipeline_run(pipeline, error);
    const redisReply *reply = pipeline_reply(pipeline, 0);

    if (result < 0)
        return result;
    if (reply->type != REDIS_REPLY_STRING)
        return error_set(error, EBUSY,
                         "another node is making a change; try again when it is done");
    journal->next.length = 0;
    buffer_append(&journal->next, reply_text(reply));
    return journal->next.failed ? error_no_memory(error) : 0;
}

static int try_lock(struct journal *journal, struct pipeline *pipeline, struct error *error)
{
    unsigned char random[sizeof journal->token / 2];

    randombytes_buf(random, sizeof random);
    sodium_bin2hex(journal->token, sizeof journal->token, random, sizeof random);
    journal->pipeline = pipeline;
    return act(journal, SLICE("lock"), SLICE(""), error);
}

/* A chunk may be applied twice, which is harmless since no other change comes between. */
static int apply_next(struct journal *journal, struct error *error)
{
    struct slice chunk = buffer_slice(&journal->next), words = slice_after(chunk, 1);
    int result;

    if (chunk.data[0] == CHUNK_PLANS)
        result = accounts_apply_plans(journal->pipeline, words, error);
    else if (chunk.data[0] == CHUNK_KEYS)
        result = accounts_apply_keys(journal->pipeline, words, error);
    else if (chunk.data[0] == CHUNK_RULES)
        result = rules_apply(journal->pipeline, words, error);
    else
        result = error_set(error, EPROTO, "the Redis key %s" COMMITTED " is damaged; delete it",
                           journal->pipeline->redis->settings.prefix);
    return result < 0 ? result : act(journal, SLICE("advance"), SLICE(""), error);
}

int journal_lock(struct journal *journal, struct pipeline *pipeline, struct error *error)
{
    int64_t deadline_us = clock_monotonic_us() + LOCK_PATIENCE_S * US_PER_S;
    int result;

    while ((result = try_lock(journal, pipeline, error)) == -EBUSY &&
           clock_monotonic_us() < deadline_us)
        uv_sleep(LOCK_POLL_MS);
    while (result == 0 && journal->next.length)
        result = apply_next(journal, error);
    return result;
}

/* If this does not reach Redis, the lease runs out. */
void journal_unlock(struct journal *journal)
{
    struct error ignored;

    if (journal->pipeline)
        act(journal, SLICE("unlock"), SLICE(""), &ignored);
    buffer_free(&journal->next);
    buffer_free(&journal->draft);
    *journal = (struct journal){0};
}

int journal_renew(struct journal *journal, struct error *error)
{
    return act(journal, SLICE("renew"), SLICE(""), error);
}

static int send_draft(struct journal *journal, struct error *error)
{
    struct slice draft = buffer_slice(&journal->draft);

    if (journal->draft.failed)
        return error_no_memory(error);
    if (draft.length == 0)
        return 0;
    journal->draft.length = journal->draft_items = 0;
    journal->staged++;
    return act(journal, SLICE("stage"), draft, error);
}

int journal_stage(struct journal *journal, enum chunk_kind kind, const struct slice *words,
                  size_t count, struct error *error)
{
    struct buffer *draft = &journal->draft;
    int result = 0;

    if (journal->draft_items == PIPELINE_CHUNK || (draft->length && draft->data[0] != (char)kind))
        result = send_draft(journal, error);
    if (draft->length == 0)
        buffer_append(draft, (struct slice){&(char){(char)kind}, 1});
    for (size_t i = 0; i < count; i++) {
        buffer_append(draft, words[i]);
        buffer_append(draft, (struct slice){"", 1});
    }
    journal->draft_items++;
    return result;
}

int journal_commit(struct journal *journal, struct store_progress *progress, size_t total,
                   struct error *error)
{
    char digits[NUMBER_TEXT_MAX];
    size_t start = progress->done;
    int result = send_draft(journal, error);

    if (result < 0 || journal->staged == 0)
        return result;
    result = act(journal, SLICE("commit"), number_format(journal->staged, digits), error);
    if (result < 0 && journal->pipeline->fate == CALL_LOST)
        return error_locate(error, result, "either all of it or none will take effect");
    for (size_t applied = 1; result == 0 && journal->next.length; applied++) {
        if ((result = apply_next(journal, error)) < 0)
            return error_locate(error, result,
                                "it is saved, and all of it will take effect once Redis allows");
        progress->done = start + (total - start) * MIN(applied, journal->staged) / journal->staged;
    }
    return result;
}

void journal_adopt(struct journal *journal, struct pipeline *pipeline)
{
    struct key_name name;
    struct error error;

    pipeline_add(pipeline,
                 WORDS(SLICE("EXISTS"), layout_name(&pipeline->redis->settings, COMMITTED, &name)));
    if (pipeline_run(pipeline, &error) == 0 && reply_integer(pipeline_reply(pipeline, 0)) &&
        try_lock(journal, pipeline, &error) < 0)
        journal_unlock(journal);
}

void journal_continue(struct journal *journal)
{
    struct error error;
    int result = journal->next.length ? apply_next(journal, &error) : 0;

    if (result < 0)
        log_warning_rarely("an interrupted change cannot be finished yet: %s", error.text);
    else if (journal->next.length == 0)
        log_info("finished an interrupted change");
    if (result < 0 || journal->next.length == 0)
        journal_unlock(journal);
}
