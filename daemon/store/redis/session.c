#include "store/redis/session.h"

#include <stdlib.h>

#include "store/redis/spread.h"

#define SPARE_DECISIONS_MAX 1024

struct decision {
    struct charge charge;
    struct redis_session *session;
    struct limit_question *question;
    SLIST_ENTRY(decision) spare;
};

/* Redis did not decide. Neither a damaged key nor a wrong setting may mean no limit at all. */
static void decide_without_redis(struct redis_session *session, struct limit_question *question,
                                 enum call_fate fate)
{
    struct redis_store *redis = session->redis;
    enum store_failure_mode mode = redis->settings.on_failure;

    question->now_us = store_clock_us(redis->store);
    question->outcome = OUTCOME_UNAVAILABLE;
    if (fate == CALL_WRONG_TYPE)
        return;
    redis->health.degraded_decisions++;
    if (mode == STORE_FAIL_LOCAL)
        counter_table_decide(redis->store->counters, COUNTERS_ORDINARY, question, question->now_us);
    else if (mode == STORE_FAIL_ALLOW && fate != CALL_MISCONFIGURED)
        question->outcome = OUTCOME_UNMETERED;
}

static void copy_answer(const struct charge *charge, struct limit_question *question)
{
    question->outcome = charge->passed ? OUTCOME_PASSED : OUTCOME_REFUSED;
    question->now_us = charge->now_us;
}

static void free_decision(struct decision *decision)
{
    buffer_free(&decision->charge.keys);
    free(decision);
}

static void release(struct decision *decision)
{
    struct redis_session *session = decision->session;

    session->open_decisions--;
    if (session->spare_count == SPARE_DECISIONS_MAX) {
        free_decision(decision);
        return;
    }
    SLIST_INSERT_HEAD(&session->spare_decisions, decision, spare);
    session->spare_count++;
}

static void on_decided(struct charge *charge)
{
    struct decision *decision = CONTAINER_OF(charge, struct decision, charge);
    struct redis_session *session = decision->session;
    struct limit_question *question = decision->question;

    if (charge->fate == CALL_ANSWERED) {
        copy_answer(charge, question);
        refusals_note(&session->refusals, charge, session->redis);
    } else {
        decide_without_redis(session, question, charge->fate);
        charge->passed = question->outcome == OUTCOME_PASSED;
        charge->now_us = question->now_us;
        /* Redis may have charged for a call that was lost, and nothing is charged twice. */
        if (charge->fate != CALL_LOST && (charge->passed || question->outcome == OUTCOME_REFUSED))
            debts_add(session->debts, charge);
    }
    release(decision);
    question->done(question);
}

static struct decision *take_decision(struct redis_session *session)
{
    struct decision *decision = SLIST_FIRST(&session->spare_decisions);

    if (decision) {
        SLIST_REMOVE_HEAD(&session->spare_decisions, spare);
        session->spare_count--;
    } else if (session->open_decisions < SESSION_QUESTIONS_MAX &&
               (decision = calloc(1, sizeof *decision))) {
        decision->session = session;
        decision->charge.done = on_decided;
    }
    session->open_decisions += decision != NULL;
    return decision;
}

bool redis_decide(struct store_session *base, struct limit_question *question)
{
    struct redis_session *session = CONTAINER_OF(base, struct redis_session, base);
    struct decision *decision = take_decision(session);

    if (!decision) {
        decide_without_redis(session, question, CALL_NOT_RUN);
        return true;
    }
    struct charge *charge = &decision->charge;

    decision->question = question;
    charge->mode = question->mode;
    charge->count = question->count;
    charge->names = question->names;
    charge->checks = question->checks;

    bool named = charge_name_keys(charge, session->redis);

    if (named && refusals_answer(&session->refusals, charge, session->redis)) {
        copy_answer(charge, question);
    } else {
        if (named)
            debts_repay_before(session->debts, charge);
        if (named && spread_send(&session->batcher, charge))
            return false;
        decide_without_redis(session, question, CALL_NOT_RUN);
    }
    release(decision);
    return true;
}

int redis_session_open(struct store *store, struct reactor *reactor, struct store_session **opened,
                       struct error *error)
{
    struct redis_store *redis = store->state;
    struct redis_session *session = calloc(1, sizeof *session);

    if (!session)
        return error_no_memory(error);
    session->redis = redis;
    session->client = client_create(reactor, &redis->settings, &redis->topology, LINK_DECISIONS);
    if (!batcher_open(&session->batcher, redis, reactor, session->client) || !session->client ||
        !(session->debts = debts_create(&session->batcher))) {
        redis_session_close(&session->base);
        return error_no_memory(error);
    }
    *opened = &session->base;
    return 0;
}

void redis_session_close(struct store_session *base)
{
    struct redis_session *session = CONTAINER_OF(base, struct redis_session, base);

    client_destroy(session->client);
    batcher_close(&session->batcher);
    debts_destroy(session->debts);
    refusals_free(&session->refusals);
    for (struct decision *decision; (decision = SLIST_FIRST(&session->spare_decisions));) {
        SLIST_REMOVE_HEAD(&session->spare_decisions, spare);
        free_decision(decision);
    }
    free(session);
}
