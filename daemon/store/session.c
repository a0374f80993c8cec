#include "store/session.h"

#include "base/duration.h"
#include "base/log.h"
#include "store/front.h"

int store_session_open(struct store *store, struct reactor *reactor, struct store_session **session,
                       struct error *error)
{
    int result = store->backend->session_open(store, reactor, session, error);

    if (result == 0)
        (*session)->store = store;
    return result;
}

void store_session_close(struct store_session *session)
{
    if (session)
        session->store->backend->session_close(session);
}

int64_t store_now_us(const struct store_session *session)
{
    return store_clock_us(session->store);
}

bool store_identify(struct store_session *session, struct key_question *question)
{
    return session->store->backend->identify(session, question);
}

bool store_identify_from_memory(struct store_session *session, struct key_question *question)
{
    return session->store->backend->identify_from_memory(session, question);
}

bool store_decide(struct store_session *session, struct limit_question *question)
{
    return session->store->backend->decide(session, question);
}

void store_decide_privately(struct store_session *session, struct limit_question *question)
{
    counter_table_decide(session->store->counters, COUNTERS_PRIVATE, question,
                         store_now_us(session));
}

struct access_standing store_check_access(struct store_session *session,
                                          const struct address *address, int64_t now_us)
{
    return access_table_check(session->store->access, address, now_us);
}

bool store_find_override(struct store_session *session, enum override_scope scope,
                         struct slice target, struct slice limit, int64_t now_us,
                         struct override_values *values)
{
    struct override wanted = {.scope = scope, .target = target, .limit = limit};

    if (!limit.length || !override_table_find(session->store->overrides, &wanted, now_us))
        return false;
    *values = wanted.values;
    return true;
}

void store_ban_automatically(struct store_session *session, const struct automatic_ban *ban)
{
    struct store *store = session->store;
    struct access_entry entry;
    char prefix[ADDRESS_TEXT_MAX];
    char span[DURATION_TEXT_MAX];
    int result = access_table_strike(store->access, ban, store_clock_us(store), &entry);

    if (result == -ENOSPC)
        log_warning_rarely("the ban list is full, so a client was not banned; its limits hold");
    if (result < 0)
        return;
    upkeep_wake(store);
    log_info("banned %s for %s (strike %u): %s", prefix_format(&ban->prefix, prefix),
             duration_format(entry.until_us - entry.since_us, span), entry.strikes, ban->reason);
}
