/* Turns the totals of two answers to GET /v1/top into rates. */
#pragma once

#include "base/json.h"

/* Beside each "passed", "refused", "dropped" and "shadowed" of `now`, adds the same name with
 * "_per_s". A total that is new, or has gone back with a restart, has the rate 0. */
void top_add_rates(cJSON *now, const cJSON *before);

/* A member's value, or 0 if there is no such number. */
double top_number(const cJSON *object, const char *name);
