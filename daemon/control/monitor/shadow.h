/* Who would have been refused but for `shadow`, by which limit, and how often.
 *
 * Accounts are kept apart from addresses and unknown keys, which anyone can make up by the million,
 * so that a flood cannot push a customer off the report. A stranger is forgotten a day after the
 * last such request, as a ban would be. All but shadow_note() is for the main thread. */
#pragma once

#include "base/json_writer.h"
#include "control/monitor/totals.h"

#define SHADOW_LISTED_MAX 1000

struct shadow;

/* `totals` outlives it. NULL without memory. Destroying accepts NULL. */
struct shadow *shadow_create(const struct totals *totals, int64_t now_us);
void shadow_destroy(struct shadow *shadow);

/* For a verdict that is `shadowed`, on the worker's thread. `row` is its route's in the totals. */
void shadow_note(struct shadow *shadow, unsigned worker, const struct verdict *verdict, size_t row,
                 int64_t now_us);

/* Takes in what the workers have seen, and forgets the strangers who are due. */
void shadow_advance(struct shadow *shadow, int64_t now_us);

/* Writes the members that report.h lists. */
void shadow_report(struct shadow *shadow, int64_t now_us, struct json_writer *json);

void shadow_reset(struct shadow *shadow, int64_t now_us);
