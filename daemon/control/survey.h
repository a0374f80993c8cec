/* Finds out who a caller is, which limits count them and how those stand, for `usage` and
 * `explain`. It charges nothing. The steps run on the reactor, in the order they are declared. */
#pragma once

#include "control/call.h"
#include "gate/allowance.h"

struct reading {
    struct allowance allowance;
    struct limit_standing standing;
};

struct survey {
    struct call *call;
    bool has_address;
    struct address address;
    struct address client;
    bool has_key;
    struct key_question key;
    struct buffer account_keys; /* of struct key_hash */

    struct buffer readings; /* of struct reading */
    size_t read_count;
    size_t left_out;
    struct limit_check check;
    struct limit_question question;

    struct buffer counters;  /* of struct counter_name */
    struct inquiry *inquiry; /* `explain`'s, if it asked the gate */
};

/* Sets `call->survey` from the arguments `address` and `key`. It may block, to look up an id. */
int survey_create(struct call *call);

/* Accepts NULL. */
void survey_free(struct survey *survey);

/* These two set `call->account` to the key's. */
call_handler survey_identify, survey_look_up;

/* The first fills `readings`, and the second `counters`. */
call_handler survey_read, survey_name_counters;

/* The plan that the caller's requests are on, or NULL. */
const struct plan *survey_plan(const struct call *call);

static inline const struct reading *survey_reading(const struct survey *survey, size_t index)
{
    return (const struct reading *)(const void *)survey->readings.data + index;
}

/* Writes the reading as an element of the open array. */
void survey_put_reading(struct json_writer *reply, const struct reading *reading);

/* Writes `address`, `key`, `account` and `plan`. */
void survey_put_caller(struct call *call);
