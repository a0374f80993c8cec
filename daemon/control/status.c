#include "control/status.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/metrics.h"
#include "control/limits.h"
#include "control/monitor/report.h"
#include "kernel/status.h"

static void put_listeners(struct json_writer *reply, const struct policy *policy)
{
    char text[ENDPOINT_TEXT_MAX];

    json_open_array(reply, "listeners");
    for (size_t i = 0; i < policy->listener_count; i++) {
        const struct listener_policy *listener = &policy->listeners[i];

        json_open_object(reply, NULL);
        json_put_string(reply, "address", endpoint_format(&listener->address, text));
        json_put_string(reply, "mode", listener->decide ? "decide" : "proxy");
        json_put_bool(reply, "tls", listener->tls_count > 0);
        json_put_bool(reply, "proxy_protocol", listener->proxy_protocol);
        json_close_object(reply);
    }
    json_close_array(reply);
    json_put_string(reply, "monitor",
                    policy->has_monitor ? endpoint_format(&policy->monitor, text) : NULL);
}

static void put_store(struct call *call)
{
    struct json_writer *reply = &call->reply;
    struct store_health health;

    store_read_health(call->daemon->store, &health);
    json_open_object(reply, "store");
    json_put_string(reply, "kind", health.kind);
    json_put_bool(reply, "healthy", health.healthy);
    json_put_string(reply, "problem", health.problem);
    json_put_string(reply, "warning", health.warning);
    json_put_number(reply, "accounts", health.accounts);
    json_put_number(reply, "keys", health.keys);
    json_put_number(reply, "bans", health.bans);
    json_put_number(reply, "allows", health.allows);
    json_put_number(reply, "overrides", health.overrides);
    json_put_number(reply, "counters", health.counters);
    json_put_number(reply, "max_counters", health.max_counters);
    json_put_number(reply, "overflow_decisions", health.overflow_decisions);
    json_put_number(reply, "failures", health.failures);
    json_put_number(reply, "degraded_decisions", health.degraded_decisions);
    json_close_object(reply);

    if (health.warning[0])
        call_warn(call, "%s", health.warning);
    if (health.overflow_decisions)
        call_warn(call, "the table of counters has been full, so some callers shared a counter; "
                        "raise `max_counters`");
}

static void put_interfaces(struct json_writer *reply, const struct kernel_status *status)
{
    json_open_array(reply, "interfaces");
    for (size_t i = 0; i < status->interface_count; i++) {
        const struct kernel_interface_status *interface = &status->interfaces[i];

        json_open_object(reply, NULL);
        json_put_string(reply, "name", interface->name);
        json_put_string(reply, "mode",
                        interface->attached ? kernel_mode_name(interface->mode) : NULL);
        json_put_bool(reply, "attached", interface->attached);
        json_put_bool(reply, "up", interface->up);
        json_put_string(reply, "why", interface->why);
        json_close_object(reply);
    }
    json_close_array(reply);
}

static void put_drops(struct json_writer *reply, const char *name, const uint64_t *counts)
{
    json_open_object(reply, name);
    for (enum packet_outcome outcome = OUTCOME_FIRST_DROP; outcome < OUTCOME_COUNT; outcome++)
        json_put_number(reply, kernel_outcome_name(outcome), counts[outcome]);
    json_close_object(reply);
}

static void put_kernel(struct json_writer *reply, struct kernel *kernel)
{
    struct kernel_status status;

    if (!kernel) {
        json_put_string(reply, "kernel", NULL);
        return;
    }
    kernel_read_status(kernel, &status);
    json_open_object(reply, "kernel");
    put_interfaces(reply, &status);
    json_open_array(reply, "ports");
    for (size_t i = 0; i < status.port_count; i++)
        json_put_number(reply, NULL, status.ports[i]);
    json_close_array(reply);
    json_put_number(reply, "passed", status.passed_total);
    json_put_number(reply, "dropped", status.dropped_total);
    json_put_number(reply, "shadowed", status.would_drop_total);
    put_drops(reply, "drops", status.packets);
    put_drops(reply, "shadowed_drops", status.would_drop);
    json_put_number(reply, "bans", status.bans);
    json_put_number(reply, "allows", status.allows);
    json_put_number(reply, "listed", status.listed);
    json_put_number(reply, "max_listed", status.listed_max);
    json_put_number(reply, "buckets", status.buckets);
    json_put_number(reply, "max_buckets", status.buckets_max);
    json_put_number(reply, "evictions", status.evictions);
    json_put_number(reply, "memory_bytes", status.memory_bytes + status.list_memory_bytes);
    json_close_object(reply);
}

static void put_restart_fields(struct json_writer *reply, struct slice fields)
{
    json_open_array(reply, "needs_restart");
    while (fields.length)
        json_put_slice(reply, NULL, slice_trim(slice_cut(&fields, ',')));
    json_close_array(reply);
}

static void put_policy_warnings(struct call *call)
{
    for (size_t i = 0; i < call->policy->warning_count; i++)
        call_warn(call, "%s", call->policy->warnings[i]);
}

int status_show(struct call *call)
{
    const struct daemon_view *daemon = call->daemon;
    struct json_writer *reply = &call->reply;
    CLEANUP(buffer_free) struct buffer waiting = {0};
    int64_t uptime_us = clock_wall_us() - daemon->started_us;
    uint64_t untrusted = metric_total(METRIC_UNTRUSTED_FORWARDING);
    uint64_t closed = metric_total(METRIC_CONNECTIONS_CLOSED);
    uint64_t opened = metric_total(METRIC_CONNECTIONS_OPENED);

    json_put_string(reply, "version", SLUICE_VERSION);
    json_put_number(reply, "pid", (uint64_t)getpid());
    json_put_number(reply, "uptime_s", (uint64_t)(MAX(uptime_us, 0) / US_PER_S));
    json_put_number(reply, "workers", daemon->workers);
    json_put_string(reply, "config", call->policy->path);
    json_put_bool(reply, "shadow", call->policy->shadow);
    policy_list_restart_fields(call->first_policy, call->policy, &waiting);
    put_restart_fields(reply, buffer_slice(&waiting));
    put_listeners(reply, call->first_policy);
    json_put_number(reply, "connections", opened - MIN(closed, opened));
    json_open_object(reply, "requests");
    report_totals(daemon, reply);
    json_close_object(reply);
    put_store(call);
    put_kernel(reply, daemon->kernel);
    limits_put_overrides(call);
    put_policy_warnings(call);
    json_put_number(reply, "untrusted_forwarded_for", untrusted);
    if (untrusted)
        call_warn(call,
                  "an untrusted peer sends X-Forwarded-For (%" PRIu64 " so far), which is ignored; "
                  "if it is your proxy, add it to `trusted_proxies`, or its clients count as one",
                  untrusted);
    return 0;
}

static void warn_of_lost_plans(struct call *call, const struct policy *old,
                               const struct policy *new)
{
    FOR_EACH (plan, old->plans, old->plan_count)
        if (!policy_find_plan(new, plan->name))
            call_warn(call, "the plan \"%s\" is gone, so any account that is still on it gets 403",
                      plan->name.data);
}

int status_reload(struct call *call)
{
    const struct daemon_view *daemon = call->daemon;
    CLEANUP(buffer_free) struct buffer fields = {0};

    if (daemon->reload(daemon->context, &fields, &call->error) != 0)
        return error_set(&call->error, EINVAL, "%s (nothing was changed)", call->error.text);
    warn_of_lost_plans(call, call->policy, daemon->policy);
    policy_release(call->policy);
    call->policy = policy_retain(daemon->policy);

    json_put_string(&call->reply, "config", call->policy->path);
    put_restart_fields(&call->reply, buffer_slice(&fields));
    limits_put_overrides(call);
    put_policy_warnings(call);
    return 0;
}

int status_top(struct call *call)
{
    report_top(call->daemon, &call->reply);
    return 0;
}

int status_shadow(struct call *call)
{
    report_shadow(call->daemon, &call->reply);
    return 0;
}

int status_reset_shadow(struct call *call)
{
    report_reset_shadow(call->daemon);
    return 0;
}
