#include "control/monitor/activity.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "control/monitor/callers.h"
#include "control/monitor/refusal_log.h"
#include "control/monitor/shadow.h"

enum { TICK_MS = 1000 };

/* Never written after start-up, so that workers may have these side by side. */
struct activity_recorder {
    struct activity_records records;
    unsigned worker;
};

struct activity {
    uv_timer_t tick;
    struct totals totals;
    struct activity_records records;
    struct activity_recorder recorders[];
};

static void advance(uv_timer_t *tick)
{
    struct activity *activity = CONTAINER_OF(tick, struct activity, tick);

    callers_advance(activity->records.callers);
    shadow_advance(activity->records.shadow, clock_wall_us());
    refusal_log_advance(activity->records.refusal_log);
}

static void free_activity(uv_handle_t *tick)
{
    struct activity *activity = CONTAINER_OF(tick, struct activity, tick);

    refusal_log_destroy(activity->records.refusal_log);
    shadow_destroy(activity->records.shadow);
    callers_destroy(activity->records.callers);
    totals_free(&activity->totals);
    free(activity);
}

static bool create_records(struct activity *activity, struct reactor *reactor, unsigned workers)
{
    struct activity_records *records = &activity->records;

    if (!totals_init(&activity->totals, workers))
        return false;
    records->totals = &activity->totals;
    records->callers = callers_create(workers);
    records->shadow = shadow_create(records->totals, clock_wall_us());
    records->refusal_log = refusal_log_create(reactor, workers);
    for (unsigned i = 0; i < workers; i++)
        activity->recorders[i] = (struct activity_recorder){*records, i};
    return records->callers && records->shadow && records->refusal_log;
}

int activity_create(struct reactor *reactor, const struct policy *policy, unsigned workers,
                    struct activity **activity, struct error *error)
{
    struct activity *made = calloc(1, sizeof *made + workers * sizeof *made->recorders);

    if (!made)
        return error_no_memory(error);

    int result = create_records(made, reactor, workers)
                     ? refusal_log_open(made->records.refusal_log, policy->refusal_log, error)
                     : error_no_memory(error);
    if (result < 0) {
        free_activity((uv_handle_t *)&made->tick);
        return result;
    }
    totals_add_routes(&made->totals, policy);
    uv_timer_init(&reactor->loop, &made->tick);
    uv_timer_start(&made->tick, advance, TICK_MS, TICK_MS);
    uv_unref((uv_handle_t *)&made->tick);
    *activity = made;
    return 0;
}

void activity_set_policy(struct activity *activity, const struct policy *policy)
{
    struct error error;

    totals_add_routes(&activity->totals, policy);
    if (refusal_log_open(activity->records.refusal_log, policy->refusal_log, &error) < 0)
        log_warning("%s; refusals are logged as they were before the reload", error.text);
}

void activity_destroy(struct activity *activity)
{
    if (activity)
        uv_close((uv_handle_t *)&activity->tick, free_activity);
}

struct activity_recorder *activity_recorder(struct activity *activity, unsigned worker)
{
    return &activity->recorders[worker];
}

void activity_record(struct activity_recorder *recorder, const struct verdict *verdict)
{
    const struct activity_records *records = &recorder->records;
    size_t row = totals_count(records->totals, recorder->worker, verdict);

    callers_note(records->callers, recorder->worker, verdict);
    if (verdict_reason(verdict) == PROBLEM_NONE)
        return;
    refusal_log_note(records->refusal_log, recorder->worker, verdict);
    if (verdict->problem == PROBLEM_NONE)
        shadow_note(records->shadow, recorder->worker, verdict, row,
                    clock_read_us(CLOCK_REALTIME_COARSE));
}

const struct activity_records *activity_records(const struct activity *activity)
{
    return &activity->records;
}
