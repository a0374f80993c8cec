#include "store/redis/health.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"

#define FAILURE_SHOWN_US US_PER_S
#define BAD_KEY_SHOWN_US (60 * US_PER_S)
#define EVICTION_WARNING                                                                           \
    "Redis may evict keys, which forgets counts and accounts; set maxmemory-policy to noeviction"

void health_set_problem(struct redis_health *health, const char *problem)
{
    pthread_mutex_lock(&health->lock);
    bool was_well = !health->problem.text[0];
    bool is_news = problem && strcmp(problem, health->problem.text) != 0;

    error_describe(&health->problem, "%s", problem ? problem : "");
    pthread_mutex_unlock(&health->lock);

    if (problem)
        health->failures++;
    if (problem && was_well)
        log_warning("%s", problem);
    else if (is_news)
        log_warning_rarely("%s", problem);
    else if (!problem && !was_well)
        log_info("Redis is back");
}

void health_set_eviction(struct redis_health *health, bool may_evict)
{
    pthread_mutex_lock(&health->lock);
    bool is_news = may_evict && !health->may_evict;

    health->may_evict = may_evict;
    pthread_mutex_unlock(&health->lock);
    if (is_news)
        log_warning(EVICTION_WARNING);
}

void health_note_failure(struct redis_health *health, const char *failure)
{
    health->failures++;
    log_warning_rarely("a request could not be checked: %s", failure);
    /* Every worker comes here in an outage, and one account of it is enough. */
    if (pthread_mutex_trylock(&health->lock) != 0)
        return;
    error_describe(&health->failure, "%s", failure);
    health->failure_until_us = clock_monotonic_us() + FAILURE_SHOWN_US;
    pthread_mutex_unlock(&health->lock);
}

void health_note_bad_key(struct redis_health *health, struct slice key, const char *expected)
{
    struct error note;

    error_describe(&note, "the Redis key %.*s has the wrong type or value: it should be %s",
                   SLICE_PRINT(key), expected);
    health->failures++;
    log_warning_rarely("%s", note.text);
    pthread_mutex_lock(&health->lock);
    health->bad_key = note;
    health->bad_key_until_us = clock_monotonic_us() + BAD_KEY_SHOWN_US;
    pthread_mutex_unlock(&health->lock);
}

void health_read(struct redis_health *health, struct store_health *report)
{
    int64_t now_us = clock_monotonic_us();

    pthread_mutex_lock(&health->lock);
    const char *problem = health->problem.text, *warning = "";

    if (!problem[0] && now_us < health->failure_until_us)
        problem = health->failure.text;
    if (now_us < health->bad_key_until_us)
        warning = health->bad_key.text;
    else if (health->may_evict)
        warning = EVICTION_WARNING;
    snprintf(report->problem, sizeof report->problem, "%s", problem);
    snprintf(report->warning, sizeof report->warning, "%.255s", warning);
    pthread_mutex_unlock(&health->lock);

    report->healthy = !report->problem[0];
    report->failures += health->failures;
    report->degraded_decisions = health->degraded_decisions;
}
