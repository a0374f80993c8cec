/* What the daemon has seen, as JSON for the control socket and the status page.
 *
 * For the main thread. Each function writes members into an object that the caller has opened.
 * docs/monitoring.md describes them. */
#pragma once

#include "base/json_writer.h"
#include "control/control.h"

/* Requests since the start: "passed", "refused", "shadowed", "refusals": { reason: count }. */
void report_totals(const struct daemon_view *daemon, struct json_writer *json);

/* Both layers, the routes and the store. It names no account, key, address or server. */
void report_overview(const struct daemon_view *daemon, struct json_writer *json);

/* The overview, with the heaviest accounts, addresses and dropped sources of late. */
void report_top(const struct daemon_view *daemon, struct json_writer *json);

/* Who would have been refused but for `shadow`, most often first:
 *   "since", "requests", "would_refuse", "unlisted",
 *   "limits": [{ "route", "reason", "limit", "count" }],
 *   "callers": [{ "kind", "caller", "plan", "route", "reason", "limit", "count", "last" }]
 * `kind` is "account", "key" or "address". Times are in RFC 3339, and what is absent is null. */
void report_shadow(const struct daemon_view *daemon, struct json_writer *json);

/* Empties that report, as after a change of limits. */
void report_reset_shadow(const struct daemon_view *daemon);
