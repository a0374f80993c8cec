/* What the gates have decided lately: totals for each route, the heaviest callers, who shadow mode
 * would have refused, and the refusal log. Workers record, and the main thread reads. */
#pragma once

#include "gate/gate.h"
#include "net/reactor.h"

struct activity;
struct activity_recorder;

/* Opens the refusal log, if there is one, and starts no thread. */
int activity_create(struct reactor *reactor, const struct policy *policy, unsigned workers,
                    struct activity **activity, struct error *error);

/* On a reload, before any gate has the policy. Reopens the refusal log, so that it can rotate. */
void activity_set_policy(struct activity *activity, const struct policy *policy);

/* After the workers have stopped. The reactor must run on to let its handles close. */
void activity_destroy(struct activity *activity);

/* For one worker's thread alone. The activity owns it. */
struct activity_recorder *activity_recorder(struct activity *activity, unsigned worker);
void activity_record(struct activity_recorder *recorder, const struct verdict *verdict);

/* What the reports and the metrics read, on the main thread. */
struct activity_records {
    struct totals *totals;
    struct callers *callers;
    struct shadow *shadow;
    struct refusal_log *refusal_log;
};

const struct activity_records *activity_records(const struct activity *activity);
