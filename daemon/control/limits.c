#include "control/limits.h"

#include <inttypes.h>
#include <stdio.h>

#include "kernel/status.h"

enum { OVERRIDES_SHOWN_MAX = 200, ACCOUNT_OVERRIDES_SHOWN_MAX = 20 };

/* Picks a run of the overrides that a store visits. */
struct selection {
    struct call *call;
    bool (*wants)(const struct call *call, const struct override *override);
    uint64_t first, end;
    uint64_t seen;
};

const char *limits_scope_name(enum override_scope scope)
{
    static const char *const names[] = {[OVERRIDE_PLAN] = "plan",
                                        [OVERRIDE_ACCOUNT] = "account",
                                        [OVERRIDE_ROUTE] = "route",
                                        [OVERRIDE_KERNEL] = "kernel"};

    return names[scope];
}

const struct limit *limits_find(struct limit_list limits, struct slice name)
{
    for (size_t i = 0; i < limits.count; i++)
        if (slice_equal_fold(limits.items[i].name, name))
            return &limits.items[i];
    return NULL;
}

size_t limits_find_in_kernel(struct slice name)
{
    enum kernel_limit limit = 0;

    while (limit < KERNEL_LIMIT_COUNT &&
           !slice_equal_fold(name, slice_of(kernel_limit_name(limit))))
        limit++;
    return limit;
}

void limits_put_place(struct json_writer *reply, const struct override *place)
{
    json_put_slice(reply, "limit", place->limit);
    json_put_string(reply, "scope", limits_scope_name(place->scope));
    if (place->target.length)
        json_put_slice(reply, "target", place->target);
    else
        json_put_string(reply, "target", NULL);
}

static void put_named_numbers(struct json_writer *reply, const char *rate_name, struct rate rate,
                              const char *burst_name, uint32_t burst)
{
    char text[RATE_TEXT_MAX];

    json_put_string(reply, rate_name, rate.count ? rate_format(rate, text) : NULL);
    if (burst)
        json_put_number(reply, burst_name, burst);
    else
        json_put_string(reply, burst_name, NULL);
}

void limits_put_numbers(struct json_writer *reply, struct rate rate, uint32_t burst)
{
    put_named_numbers(reply, "rate", rate, "burst", burst);
}

static uint32_t burst_of(const struct limit_rule *rule)
{
    return rule->kind == LIMIT_BUCKET ? rule->size : 0;
}

static void put_rule(struct json_writer *reply, const struct limit *limit,
                     const struct limit_rule *rule)
{
    static const char *const subjects[] = {[PER_ADDRESS] = "address",
                                           [PER_KEY] = "key",
                                           [PER_ACCOUNT] = "account",
                                           [PER_HEADER] = "header:",
                                           [PER_ALL] = "all"};
    char per[256];

    snprintf(per, sizeof per, "%s%.*s", subjects[limit->per], SLICE_PRINT(limit->header));
    json_put_string(reply, "per", per);
    json_put_string(reply, "kind", limit_kind_name(rule->kind));
    limits_put_numbers(reply, rule->rate, burst_of(rule));
    json_put_bool(reply, "shadow", limit->shadow);
}

void limits_put_allowance(struct json_writer *reply, const struct allowance *allowance)
{
    const struct plan *plan = allowance->plan;
    const struct route *route = allowance->route;

    json_put_slice(reply, "limit", allowance->limit->name);
    json_put_string(reply, "scope", plan ? "plan" : route ? "route" : "rejections");
    json_put_string(reply, "target", plan ? plan->name.data : route ? route->label.data : NULL);
    put_rule(reply, allowance->limit, &allowance->rule);
    json_put_bool(reply, "overridden", allowance->overridden);
}

/* The limit of a plan or route that the override applies to, or NULL. */
static const struct limit *find_hidden(const struct policy *policy, const struct override *override)
{
    const struct plan *plan = policy_find_plan(policy, override->target);

    if (override->scope == OVERRIDE_PLAN && plan)
        return limits_find(plan->limits, override->limit);
    for (size_t i = 0; override->scope == OVERRIDE_ROUTE && i < policy->route_count; i++)
        if (slice_equal_fold(policy->routes[i].label, override->target))
            return limits_find(policy->routes[i].limits, override->limit);
    return NULL;
}

static bool has_limit_named(const struct policy *policy, struct slice name)
{
    for (size_t i = 0; i < policy->plan_count; i++)
        if (limits_find(policy->plans[i].limits, name))
            return true;
    for (size_t i = 0; i < policy->route_count; i++)
        if (limits_find(policy->routes[i].limits, name))
            return true;
    return false;
}

static bool is_unused(const struct call *call, const struct override *override)
{
    if (override->scope == OVERRIDE_KERNEL)
        return !call->daemon->kernel;
    if (override->scope == OVERRIDE_ACCOUNT)
        return !has_limit_named(call->policy, override->limit);
    return !find_hidden(call->policy, override);
}

static void put_kernel_rule(struct call *call, size_t index)
{
    const struct kernel_limit_policy *file = &call->policy->kernel.limits[index];
    struct kernel_status status;
    const struct kernel_limit_status *limit = &status.limits[index];

    kernel_read_status(call->daemon->kernel, &status);
    json_put_string(&call->reply, "per",
                    index == KERNEL_NEWCOMERS            ? "all"
                    : index == KERNEL_PREFIX_CONNECTIONS ? "network"
                                                         : "address");
    json_put_string(&call->reply, "kind", "bucket");
    json_put_bool(&call->reply, "off", !limit->on);
    limits_put_numbers(&call->reply, limit->on ? limit->rate : (struct rate){0},
                       limit->on ? limit->burst : 0);
    put_named_numbers(&call->reply, "file_rate", file->rate, "file_burst", file->burst);
}

/* An override whose values are all zero stands for a limit that has none. */
static void put_row(struct call *call, const struct override *override, const struct limit *limit)
{
    const struct override_values *values = &override->values;
    size_t kernel_index = limits_find_in_kernel(override->limit);
    bool overridden = values->rate.count || values->burst;

    json_open_object(&call->reply, NULL);
    limits_put_place(&call->reply, override);
    if (limit) {
        struct limit_rule rule = allowance_override(limit, values, 1);

        put_rule(&call->reply, limit, &rule);
        put_named_numbers(&call->reply, "file_rate", limit->rule.rate, "file_burst",
                          burst_of(&limit->rule));
    } else if (override->scope == OVERRIDE_KERNEL && call->daemon->kernel &&
               kernel_index < KERNEL_LIMIT_COUNT) {
        put_kernel_rule(call, kernel_index);
    } else {
        limits_put_numbers(&call->reply, values->rate, values->burst);
    }
    json_put_bool(&call->reply, "overridden", overridden);
    json_put_bool(&call->reply, "unused", !limit && is_unused(call, override));
    call_put_deadline(call, overridden ? values->until_us : STORE_FOREVER);
    json_close_object(&call->reply);
}

static void put_place_in_force(struct call *call, enum override_scope scope, struct slice target,
                               struct slice name, const struct limit *limit)
{
    struct override place = {scope, target, .limit = name};

    if (!store_find_override(call->daemon->session, scope, target, name, call->now_us,
                             &place.values))
        place.values = (struct override_values){0};
    put_row(call, &place, limit);
}

static void put_list(struct call *call, enum override_scope scope, struct slice target,
                     struct limit_list limits)
{
    for (size_t i = 0; i < limits.count; i++)
        put_place_in_force(call, scope, target, limits.items[i].name, &limits.items[i]);
}

static void put_limits_of_file(struct call *call)
{
    const struct policy *policy = call->policy;

    for (size_t i = 0; i < policy->plan_count; i++)
        put_list(call, OVERRIDE_PLAN, policy->plans[i].name, policy->plans[i].limits);
    for (size_t i = 0; i < policy->route_count; i++)
        put_list(call, OVERRIDE_ROUTE, policy->routes[i].label, policy->routes[i].limits);
    for (enum kernel_limit i = 0; call->daemon->kernel && i < KERNEL_LIMIT_COUNT; i++)
        put_place_in_force(call, OVERRIDE_KERNEL, SLICE(""), slice_of(kernel_limit_name(i)), NULL);
}

static void put_if_selected(void *context, const struct override *override)
{
    struct selection *selection = context;
    struct call *call = selection->call;

    if (!selection->wants(call, override))
        return;
    if (selection->seen >= selection->first && selection->seen < selection->end)
        put_row(call, override, find_hidden(call->policy, override));
    selection->seen++;
}

/* Returns how many wanted overrides come after those that it wrote. */
static uint64_t put_selection(struct selection selection)
{
    store_visit_overrides(selection.call->daemon->store, put_if_selected, &selection);
    return selection.seen - MIN(selection.seen, selection.end);
}

static bool is_of_account(UNUSED const struct call *call, const struct override *override)
{
    return override->scope == OVERRIDE_ACCOUNT;
}

static bool is_of_no_account(const struct call *call, const struct override *override)
{
    return !is_of_account(call, override);
}

static bool has_no_row_in_file(const struct call *call, const struct override *override)
{
    return is_of_account(call, override) || is_unused(call, override);
}

int limits_list(struct call *call)
{
    uint32_t first = 0;
    uint32_t size = PAGE_SIZE_DEFAULT;
    char next[NUMBER_TEXT_MAX + 1];
    int result = call_number(call, "cursor", STORE_OVERRIDES_MAX, &first);

    if (result == 0)
        result = call_number(call, "page_size", PAGE_SIZE_MAX, &size);
    if (result != 0)
        return result;
    json_open_array(&call->reply, "limits");
    if (first == 0)
        put_limits_of_file(call);

    uint64_t left =
        put_selection((struct selection){call, has_no_row_in_file, first, .end = first + size});
    json_close_array(&call->reply);
    snprintf(next, sizeof next, "%" PRIu32, first + size);
    json_put_string(&call->reply, "next", left ? next : NULL);
    return 0;
}

void limits_put_overrides(struct call *call)
{
    json_open_array(&call->reply, "overrides");

    uint64_t left =
        put_selection((struct selection){call, is_of_no_account, .end = OVERRIDES_SHOWN_MAX});
    left +=
        put_selection((struct selection){call, is_of_account, .end = ACCOUNT_OVERRIDES_SHOWN_MAX});
    json_close_array(&call->reply);
    json_put_number(&call->reply, "overrides_left_out", left);
}

int limits_of_account(struct call *call)
{
    const struct plan *plan = policy_find_plan(call->policy, slice_of(call->account.plan));

    json_open_array(&call->reply, "limits");
    for (size_t i = 0; plan && i < plan->limits.count; i++) {
        struct allowance allowance = {.limit = &plan->limits.items[i], .plan = plan};

        allowance_resolve(&allowance, call->daemon->session, slice_of(call->account.name),
                          call->now_us);
        json_open_object(&call->reply, NULL);
        limits_put_allowance(&call->reply, &allowance);
        json_close_object(&call->reply);
    }
    json_close_array(&call->reply);
    return 0;
}
