/* What the daemon has seen, as JSON for the control socket and the status page.
 *
 * For the main thread. The caller frees each result with cJSON_Delete(); NULL without memory.
 * docs/monitoring.md describes the fields. */
#pragma once

#include <cjson/cJSON.h>

#include "control/control.h"

/* Requests since the start: { "passed", "refused", "shadowed", "refusals": { problem: count } }. */
cJSON *report_totals(const struct daemon_view *daemon);

/* Both layers, the routes and the store. It names no account, key or address. */
cJSON *report_overview(const struct daemon_view *daemon);

/* The overview, with the heaviest accounts, addresses and dropped sources of late. */
cJSON *report_top(const struct daemon_view *daemon);

/* Who would have been refused but for `shadow`, most often first:
 * { "since", "requests", "would_refuse", "unlisted",
 *   "limits": [{ "route", "reason", "limit", "count" }],
 *   "callers": [{ "kind", "caller", "plan", "route", "reason", "limit", "count", "last" }] }
 * `kind` is "account", "key" or "address", and times are seconds since the UTC epoch. */
cJSON *report_shadow(const struct daemon_view *daemon);

/* Empties that report, as after a change of limits. */
void report_reset_shadow(const struct daemon_view *daemon);
