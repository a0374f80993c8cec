/* What has gone wrong with Redis, for `status` and the log. Any thread may call anything. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/store.h"

struct redis_health {
    _Atomic uint64_t failures, degraded_decisions;

    pthread_mutex_t lock;
    struct error problem; /* as the follower last found; empty if all is well */
    struct error failure; /* the last that a request met */
    struct error bad_key;
    int64_t failure_until_us, bad_key_until_us;
    bool may_evict;
};

/* NULL means that all is well. Logs the changes. */
void health_set_problem(struct redis_health *health, const char *problem);
void health_set_eviction(struct redis_health *health, bool may_evict);

/* These count, and are shown for a while. */
void health_note_failure(struct redis_health *health, const char *failure);
void health_note_bad_key(struct redis_health *health, struct slice key, const char *expected);

void health_read(struct redis_health *health, struct store_health *report);
