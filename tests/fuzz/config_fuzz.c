/* A configuration either fails with one printable line that names the file, or is sound. */
#include <assert.h>

#include "base/text.h"
#include "fuzz/target.h"
#include "support/configuration.h"

static void check_message(const char *message)
{
    CLEANUP(buffer_free) struct buffer printable = {0};

    text_append_printable(&printable, slice_of(message));
    assert(slice_equal(buffer_slice(&printable), slice_of(message)));
    assert(strstr(message, CONFIGURATION_PATH));
}

static void check_limits(struct limit_list limits, uint32_t cost)
{
    assert(limits.count <= POLICY_LIMITS_MAX);
    for (const struct limit *limit = limits.items; limits.count--; limit++) {
        const struct limit_rule *rule = &limit->rule;

        assert(rule->rate.count > 0 && rule->rate.period_s > 0 && rule->size > 0);
        assert((uint64_t)rule->size + rule->reserve <= RATE_COUNT_MAX);
        assert(rule->kind == LIMIT_BUCKET || (rule->size == rule->rate.count && !rule->reserve));
        assert(rule->kind == LIMIT_FIXED || rule->rate.period_s != RATE_MONTH);
        assert(rule->size >= cost || limit->shadow);
        assert(limit->counter.length > 0 && limit->counter.length <= POLICY_COUNTER_MAX);
        assert(strlen(limit->counter.data) == limit->counter.length);
        assert(!strpbrk(limit->quota_limit_header.data, ": \r\n"));
        assert((limit->per == PER_HEADER) == (limit->header.length > 0));
    }
}

static void check_plan(const struct policy *policy, const struct plan *plan)
{
    assert(policy_find_plan(policy, plan->name) == plan);
    assert(!strpbrk(plan->name.data, "\r\n"));
    check_limits(plan->limits, 0);
    for (size_t i = 0; i < plan->upstream_headers.count; i++) {
        const struct header *header = &plan->upstream_headers.items[i];

        assert(!strpbrk(header->name.data, ": \r\n") && !strpbrk(header->value.data, "\r\n"));
        assert(header->id != HEADER_CONTENT_LENGTH && header->id != HEADER_TRANSFER_ENCODING);
    }
}

static void check_route(const struct policy *policy, const struct route *route)
{
    assert(&policy->routes[route->index] == route && route->upstream < policy->upstream_count);
    assert(route->auth != AUTH_OPTIONAL || policy->guest);
    check_limits(route->limits, route->cost);
    for (size_t i = 0; i < route->index; i++)
        assert(!slice_equal_fold(policy->routes[i].label, route->label));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_free) struct buffer changed = {0};
    const struct policy *policy;
    struct error error;

    if (configuration_load((struct slice){(const char *)data, size}, &policy, &error) < 0) {
        check_message(error.text);
        return 0;
    }
    assert(policy->listener_count > 0 && policy->workers > 0 && policy->state_dir[0] == '/');
    assert(policy->escalate.ban_s <= policy->escalate.max_ban_s);
    for (size_t i = 0; i < policy->warning_count; i++)
        check_message(policy->warnings[i]);
    for (size_t i = 0; i < policy->plan_count; i++)
        check_plan(policy, &policy->plans[i]);
    for (size_t i = 0; i < policy->route_count; i++)
        check_route(policy, &policy->routes[i]);
    policy_list_restart_fields(policy, policy, &changed);
    assert(changed.length == 0);
    policy_release(policy);
    return 0;
}
