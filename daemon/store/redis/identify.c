/* A key that this node has not met takes two reads, since a Cluster keeps it apart from its
 * account. The answer is then cached until the feed says that either has changed. */
#include <stdlib.h>

#include "store/redis/session.h"

struct look_up {
    struct redis_call call;
    struct redis_session *session;
    struct key_question *question;
    struct key_name asked;
    struct cache_stamp stamps[2];
    bool *answered_at_once; /* while redis_identify() has not returned */
};

static void finish(struct look_up *look_up, enum key_status status, bool may_keep)
{
    struct key_question *question = look_up->question;
    bool *answered_at_once = look_up->answered_at_once;

    question->status = status;
    if (may_keep)
        key_cache_keep(&look_up->session->redis->keys, question, look_up->stamps);
    look_up->session->open_look_ups--;
    call_free(&look_up->call);
    free(look_up);
    if (answered_at_once)
        *answered_at_once = true;
    else
        question->done(question);
}

static void fail(struct look_up *look_up, const char *expected)
{
    struct redis_health *health = &look_up->session->redis->health;

    if (look_up->call.fate == CALL_ANSWERED || look_up->call.fate == CALL_WRONG_TYPE)
        health_note_bad_key(health, slice_of(look_up->asked.text), expected);
    else
        health_note_failure(health, look_up->call.failure);
    finish(look_up, KEY_UNCHECKED, false);
}

static void ask(struct look_up *look_up, void (*done)(struct redis_call *call),
                const struct slice *words, size_t count)
{
    call_reset(&look_up->call);
    command_write(&look_up->call.command, words, count);
    look_up->call.slot = redis_slot(look_up->session->redis, words[1]);
    look_up->call.waits_until_ms = look_up->session->redis->recovering_until_ms;
    look_up->call.done = done;
    client_send(look_up->session->client, &look_up->call);
}

static void on_plan(struct redis_call *call)
{
    struct look_up *look_up = CONTAINER_OF(call, struct look_up, call);
    struct account *account = &look_up->question->account;
    struct account_record record = {.name = account->name, .plan = account->plan};
    struct error error;

    /* The account may be written next, and the cache could not tie that news to this key. */
    if (call->reply && call->reply->type == REDIS_REPLY_NIL)
        finish(look_up, KEY_UNKNOWN, false);
    else if (slice_to_string(reply_text(call->reply), account->plan, sizeof account->plan) &&
             call->reply && store_validate_account(&record, &error) == 0)
        finish(look_up, KEY_KNOWN, true);
    else
        fail(look_up, "a hash with a valid plan");
}

static void on_account(struct redis_call *call)
{
    struct look_up *look_up = CONTAINER_OF(call, struct look_up, call);
    struct redis_store *redis = look_up->session->redis;
    struct account *account = &look_up->question->account;
    struct slice name = reply_text(call->reply);
    struct error error;

    if (call->reply && name.length == 0) {
        finish(look_up, call->reply->type == REDIS_REPLY_NIL ? KEY_UNKNOWN : KEY_REVOKED, true);
    } else if (call->reply && slice_to_string(name, account->name, sizeof account->name) &&
               store_validate_account(&(struct account_record){.name = account->name}, &error) ==
                   0) {
        struct slice key = layout_account(&redis->settings, name, &look_up->asked);

        look_up->stamps[1] = key_cache_stamp_account(&redis->keys, account->name);
        ask(look_up, on_plan, WORDS(SLICE("HGET"), key, SLICE("plan")));
    } else {
        fail(look_up, "a string with an account's name");
    }
}

bool redis_identify_from_memory(struct store_session *base, struct key_question *question)
{
    question->status =
        directory_identify(base->store->directory, &question->hash, &question->account);
    return question->status != KEY_UNCHECKED;
}

bool redis_identify(struct store_session *base, struct key_question *question)
{
    struct redis_session *session = CONTAINER_OF(base, struct redis_session, base);
    struct redis_store *redis = session->redis;

    if (redis_identify_from_memory(base, question) || redis->layout_is_foreign)
        return true;

    struct look_up *look_up =
        session->open_look_ups < SESSION_QUESTIONS_MAX ? malloc(sizeof *look_up) : NULL;
    bool answered = false;

    if (!look_up) {
        health_note_failure(&redis->health, "too many keys are being looked up in Redis");
        return true;
    }
    *look_up = (struct look_up){.session = session,
                                .question = question,
                                .stamps = {key_cache_stamp_key(&redis->keys, &question->hash)},
                                .answered_at_once = &answered};
    session->open_look_ups++;

    struct slice key = layout_key(&redis->settings, &question->hash, &look_up->asked);

    ask(look_up, on_account, WORDS(SLICE("GET"), key));
    if (!answered)
        look_up->answered_at_once = NULL;
    return answered;
}
