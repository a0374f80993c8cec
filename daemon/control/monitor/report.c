#include "control/monitor/report.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "control/monitor/activity.h"
#include "control/monitor/callers.h"
#include "control/monitor/fields.h"
#include "control/monitor/shadow.h"
#include "gate/problem.h"
#include "kernel/status.h"
#include "store/store.h"

static void put_counts(struct json_writer *json, struct request_counts counts)
{
    for (enum request_outcome outcome = 0; outcome < REQUEST_OUTCOME_COUNT; outcome++)
        json_put_number(json, request_outcome_name(outcome), counts.of[outcome]);
}

static void put_reasons(struct json_writer *json, const char *name, const struct totals *totals,
                        enum request_outcome outcome)
{
    json_open_object(json, name);
    for (enum problem reason = PROBLEM_NONE + 1; reason < PROBLEM_COUNT; reason++) {
        uint64_t count = totals_of_reason(totals, reason).of[outcome];

        if (count)
            json_put_number(json, problem_describe(reason)->name, count);
    }
    json_close_object(json);
}

void report_totals(const struct daemon_view *daemon, struct json_writer *json)
{
    const struct totals *totals = activity_records(daemon->activity)->totals;

    put_counts(json, totals_of_all(totals));
    put_reasons(json, "refusals", totals, REQUEST_REFUSED);
    put_reasons(json, "shadow_refusals", totals, REQUEST_SHADOWED);
}

static void put_route(struct json_writer *json, const struct totals *totals, size_t row)
{
    json_open_object(json, NULL);
    json_put_slice(json, "route", totals->labels[row]);
    put_counts(json, totals_of_row(totals, row));
    json_close_object(json);
}

static void put_routes(const struct daemon_view *daemon, struct json_writer *json)
{
    const struct totals *totals = activity_records(daemon->activity)->totals;
    bool has_others = false;

    json_open_array(json, "routes");
    for (size_t i = 0; i < daemon->policy->route_count; i++) {
        size_t row = totals_find_row(totals, daemon->policy->routes[i].label);

        if (row == ROW_OTHER_ROUTES)
            has_others = true;
        else
            put_route(json, totals, row);
    }
    if (has_others)
        put_route(json, totals, ROW_OTHER_ROUTES);
    put_route(json, totals, ROW_UNROUTED);
    json_close_array(json);
}

/* The text of a problem may name a server, so it is left to `sluicectl status`. */
static void put_store(const struct daemon_view *daemon, struct json_writer *json)
{
    struct store_health health;

    store_read_health(daemon->store, &health);
    json_open_object(json, "store");
    json_put_string(json, "kind", health.kind);
    json_put_bool(json, "healthy", health.healthy);
    json_put_bool(json, "has_warning", health.warning[0]);
    json_put_number(json, "accounts", health.accounts);
    json_put_number(json, "keys", health.keys);
    json_put_number(json, "bans", health.bans);
    json_put_number(json, "allows", health.allows);
    json_put_number(json, "overrides", health.overrides);
    json_put_number(json, "counters", health.counters);
    json_put_number(json, "max_counters", health.max_counters);
    json_put_number(json, "overflow_decisions", health.overflow_decisions);
    json_put_number(json, "failures", health.failures);
    json_put_number(json, "degraded_decisions", health.degraded_decisions);
    json_close_object(json);
}

static void put_drops(struct json_writer *json, const char *name, const uint64_t *packets)
{
    json_open_object(json, name);
    for (enum packet_outcome outcome = OUTCOME_FIRST_DROP; outcome < OUTCOME_COUNT; outcome++)
        if (packets[outcome])
            json_put_number(json, kernel_outcome_name(outcome), packets[outcome]);
    json_close_object(json);
}

static void put_kernel(struct kernel *kernel, struct json_writer *json)
{
    struct kernel_status status;

    kernel_read_status(kernel, &status);
    json_open_object(json, "kernel");
    json_open_array(json, "interfaces");
    for (size_t i = 0; i < status.interface_count; i++) {
        const struct kernel_interface_status *interface = &status.interfaces[i];

        json_open_object(json, NULL);
        json_put_string(json, "name", interface->name);
        json_put_string(json, "mode",
                        interface->attached ? kernel_mode_name(interface->mode) : NULL);
        json_close_object(json);
    }
    json_close_array(json);
    json_put_number(json, "passed", status.passed_total - status.would_drop_total);
    json_put_number(json, "dropped", status.dropped_total);
    json_put_number(json, "shadowed", status.would_drop_total);
    put_drops(json, "drops", status.packets);
    put_drops(json, "shadow_drops", status.would_drop);
    json_put_number(json, "buckets", status.buckets);
    json_put_number(json, "max_buckets", status.buckets_max);
    json_close_object(json);
}

void report_overview(const struct daemon_view *daemon, struct json_writer *json)
{
    /* In this order, a connection that comes and goes meanwhile cannot make the figure negative. */
    uint64_t closed = metric_total(METRIC_CONNECTIONS_CLOSED);
    uint64_t opened = metric_total(METRIC_CONNECTIONS_OPENED);

    json_put_string(json, "version", SLUICE_VERSION);
    json_put_number(json, "clock_ms", (uint64_t)(clock_monotonic_us() / US_PER_MS));
    json_put_time(json, "started", daemon->started_us);
    json_put_number(json, "uptime_s",
                    (uint64_t)(MAX(0, clock_wall_us() - daemon->started_us) / US_PER_S));
    json_put_number(json, "workers", daemon->workers);
    json_put_bool(json, "shadow", daemon->policy->shadow);
    json_put_number(json, "connections", MAX(opened, closed) - closed);
    json_put_number(json, "upstream_failures",
                    metric_total(METRIC_UPSTREAM_UNAVAILABLE) +
                        metric_total(METRIC_UPSTREAM_TIMEOUTS));
    json_open_object(json, "requests");
    report_totals(daemon, json);
    json_close_object(json);
    put_routes(daemon, json);
    put_store(daemon, json);
    if (daemon->kernel)
        put_kernel(daemon->kernel, json);
    else
        json_put_string(json, "kernel", NULL);
}

void report_top(const struct daemon_view *daemon, struct json_writer *json)
{
    struct kernel_source sources[KERNEL_SOURCES_MAX];
    size_t count = daemon->kernel ? kernel_heaviest_sources(daemon->kernel, sources) : 0;

    report_overview(daemon, json);
    callers_report(activity_records(daemon->activity)->callers, json);
    json_open_array(json, "dropped_sources");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        json_put_client(json, "address", &sources[i].client);
        json_put_number(json, "dropped", sources[i].dropped);
        json_put_string(json, "reason", kernel_outcome_name(sources[i].outcome));
        json_close_object(json);
    }
    json_close_array(json);
}

void report_shadow(const struct daemon_view *daemon, struct json_writer *json)
{
    shadow_report(activity_records(daemon->activity)->shadow, clock_wall_us(), json);
}

void report_reset_shadow(const struct daemon_view *daemon)
{
    shadow_reset(activity_records(daemon->activity)->shadow, clock_wall_us());
}
