/* Reads counters in the form that lua/counters.lua keeps them in. */
#pragma once

#include "base/slice.h"
#include "limit/counter.h"

enum counter_state {
    STATE_PRESENT,
    STATE_ABSENT,
    STATE_FOREIGN, /* the key holds something that is not a counter of its kind */
};

/* Both take what they read off the front of `bytes`. A time that is missing or absurd is -1. */
int64_t counter_state_read_time(struct slice *bytes);
enum counter_state counter_state_read(struct slice *bytes, enum limit_kind kind,
                                      struct counter *counter);
