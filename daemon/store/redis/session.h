/* One reactor's use of Redis. The meanings are those of store/session.h. */
#pragma once

#include "store/redis/debts.h"
#include "store/redis/refusals.h"

/* Of each kind. Past this, a question is answered as if Redis were down. */
#define SESSION_QUESTIONS_MAX 65536

struct redis_session {
    struct store_session base;
    struct redis_store *redis;
    struct redis_client *client;
    struct batcher batcher;
    struct debts *debts;
    struct refusals refusals;
    SLIST_HEAD(, decision) spare_decisions;
    size_t spare_count, open_decisions, open_look_ups;
};

int redis_session_open(struct store *store, struct reactor *reactor, struct store_session **opened,
                       struct error *error);
void redis_session_close(struct store_session *base);
bool redis_decide(struct store_session *base, struct limit_question *question);

/* In identify.c. */
bool redis_identify(struct store_session *base, struct key_question *question);
bool redis_identify_from_memory(struct store_session *base, struct key_question *question);
