/* Requests since the start, by route and by the reason for refusing them.
 *
 * A route is known by its label, so its totals outlive reloads and reordering. Each worker counts
 * in memory of its own. All else is for the main thread. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "gate/gate.h"

/* Room for a whole policy, and for the labels that reloads leave behind. */
#define TOTALS_ROWS_MAX 16384

/* Rows that stand for no one route. Labels that come after the table is full share the second. */
enum { ROW_UNROUTED, ROW_OTHER_ROUTES, ROW_FIRST_ROUTE };

/* A shadowed request is forwarded, and would have been refused but for `shadow`. */
enum request_outcome { REQUEST_PASSED, REQUEST_REFUSED, REQUEST_SHADOWED, REQUEST_OUTCOME_COUNT };

struct totals_counter {
    alignas(64) _Atomic uint64_t by_row[TOTALS_ROWS_MAX][REQUEST_OUTCOME_COUNT];
    _Atomic uint64_t by_reason[PROBLEM_COUNT][REQUEST_OUTCOME_COUNT];
    uint16_t row_hints[TOTALS_ROWS_MAX]; /* by a route's place in its policy */
};

struct totals {
    /* A label is written once, before `index` leads a worker to it. */
    struct slice labels[TOTALS_ROWS_MAX];
    _Atomic uint16_t index[2 * TOTALS_ROWS_MAX];
    size_t row_count;
    struct totals_counter *counters;
    unsigned workers;
};

struct request_counts {
    uint64_t of[REQUEST_OUTCOME_COUNT];
};

/* On all zeros. False without memory. */
bool totals_init(struct totals *totals, unsigned workers);
void totals_free(struct totals *totals);

/* Gives the policy's new routes their rows, before any worker has it. */
void totals_add_routes(struct totals *totals, const struct policy *policy);

/* Any thread. */
size_t totals_find_row(const struct totals *totals, struct slice label);

/* On the worker's thread. Returns the row of the verdict's route. */
size_t totals_count(struct totals *totals, unsigned worker, const struct verdict *verdict);

struct request_counts totals_of_row(const struct totals *totals, size_t row);
struct request_counts totals_of_reason(const struct totals *totals, enum problem reason);
struct request_counts totals_of_all(const struct totals *totals);

const char *request_outcome_name(enum request_outcome outcome);

/* Why a request is refused, or would have been. */
static inline enum problem verdict_reason(const struct verdict *verdict)
{
    return verdict->problem ? verdict->problem : verdict->shadowed;
}
