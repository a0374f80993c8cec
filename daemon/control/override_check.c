#include "control/override_check.h"

#include <stdlib.h>

#include "control/accounts.h"
#include "control/limits.h"
#include "kernel/status.h"
#include "policy/route.h"

enum { NAMES_MAX = 64 };

_Static_assert(POLICY_LABEL_MAX < OVERRIDE_TARGET_SIZE, "any route can have an override");

/* The search of a scope for the limits that an override would change. */
struct search {
    struct call *call;
    struct override override;
    const struct limit *found;    /* the first */
    const char *names[NAMES_MAX]; /* of the others, for a suggestion */
    size_t name_count;
};

/* Besides its label, any of a route's patterns names it. A path that merely falls under a wildcard
 * does not, since that is how a typing mistake looks. */
static const struct route *find_route(const struct policy *policy, struct slice typed)
{
    const struct route *route = NULL;
    struct slice path = typed;
    struct slice method = typed.data[0] == '/' ? SLICE("GET") : slice_cut(&path, ' ');

    for (size_t i = 0; i < policy->route_count; i++)
        if (slice_equal_fold(policy->routes[i].label, typed))
            return &policy->routes[i];
    if (route_find(policy->route_table, method, SLICE(""), slice_trim(path), &route) != 0 || !route)
        return NULL;
    return strchr(route->label.data, '*') && !strchr(typed.data, '*') ? NULL : route;
}

static int refuse_route(struct call *call, const char *typed)
{
    const struct policy *policy = call->policy;
    const char **labels = calloc(policy->route_count + 1, sizeof *labels);

    for (size_t i = 0; labels && i < policy->route_count; i++)
        labels[i] = policy->routes[i].label.data;
    error_describe(&call->error, "the configuration has no route \"%s\"", typed);
    call_suggest(call, 0, typed, labels, labels ? policy->route_count : 0);
    free(labels);
    return -ENOENT;
}

static int check_kind(struct call *call, const struct override *override, enum limit_kind kind)
{
    if (override->values.burst && kind != LIMIT_BUCKET)
        return error_set(&call->error, EINVAL,
                         "\"%s\" is a window, and only a bucket has a burst; give a rate",
                         override->limit.data);
    if (override->values.rate.period_s == RATE_MONTH && kind != LIMIT_FIXED)
        return error_set(&call->error, EINVAL,
                         "only a fixed window counts by the month, and \"%s\" is not one; "
                         "write it like \"1000/30d\"",
                         override->limit.data);
    return 0;
}

static bool charges_plan(const struct route *route, const struct plan *plan,
                         const struct limit *limit)
{
    for (size_t i = 0; route->auth != AUTH_NONE && i < route->plan_count; i++)
        if (route->plans[i] == plan)
            return route_charges(route, limit);
    return false;
}

/* `changed` has the rule that the override would give it. */
static int check_against_route(struct search *search, const struct allowance *changed,
                               const struct route *route)
{
    const struct limit *limit = changed->limit;
    const struct limit *twin = limits_find(route->limits, limit->name);
    bool is_charged = changed->plan ? charges_plan(route, changed->plan, limit) : twin == limit;
    struct error *error = &search->call->error;
    char rate[RATE_TEXT_MAX];

    if (is_charged && route->cost > changed->rule.size && !limit->shadow)
        return error_set(error, EINVAL,
                         "a request to %s costs %u, so it could never pass a limit of %u",
                         route->label.data, route->cost, changed->rule.size);
    if (search->override.scope == OVERRIDE_ROUTE && twin && twin != limit &&
        slice_equal(twin->counter, limit->counter) && limit->rule.kind != LIMIT_BUCKET &&
        twin->rule.rate.period_s != changed->rule.rate.period_s)
        return error_set(error, EINVAL,
                         "\"%s\" shares its counter with %s, so keep the window of \"%s\"",
                         limit->name.data, route->label.data, rate_format(twin->rule.rate, rate));
    return 0;
}

static void offer_name(struct search *search, const char *name)
{
    for (size_t i = 0; i < search->name_count; i++)
        if (strcmp(search->names[i], name) == 0)
            return;
    if (search->name_count < NAMES_MAX)
        search->names[search->name_count++] = name;
}

static int consider(struct search *search, const struct limit *limit, const struct plan *plan)
{
    const struct policy *policy = search->call->policy;
    struct allowance changed = {limit, plan,
                                .rule = allowance_override(limit, &search->override.values, 1)};

    if (!slice_equal_fold(limit->name, search->override.limit)) {
        offer_name(search, limit->name.data);
        return 0;
    }
    if (!search->found)
        search->found = limit;
    search->override.limit = search->found->name;

    int result = check_kind(search->call, &search->override, limit->rule.kind);
    for (size_t i = 0; result == 0 && i < policy->route_count; i++)
        result = check_against_route(search, &changed, &policy->routes[i]);
    return result;
}

/* `plan` is NULL for a route's limits. */
static int consider_list(struct search *search, struct limit_list limits, const struct plan *plan)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < limits.count; i++) {
        const struct limit *limit = &limits.items[i];

        if (plan || search->override.scope == OVERRIDE_ROUTE || limit->per == PER_KEY ||
            limit->per == PER_ACCOUNT)
            result = consider(search, limit, plan);
    }
    return result;
}

static int search_plan(struct search *search)
{
    const struct plan *plan = policy_find_plan(search->call->policy, search->override.target);

    if (!plan)
        return accounts_describe_missing_plan(search->call, search->override.target.data);
    search->override.target = plan->name;
    return consider_list(search, plan->limits, plan);
}

static int search_route(struct search *search)
{
    const struct route *route = find_route(search->call->policy, search->override.target);

    if (!route)
        return refuse_route(search->call, search->override.target.data);
    for (size_t i = 0; route->auth != AUTH_NONE && i < route->plan_count; i++)
        if (limits_find(route->plans[i]->limits, search->override.limit) &&
            !limits_find(route->limits, search->override.limit))
            return error_set(
                &search->call->error, ENOENT,
                "\"%s\" is a limit of plans, not of the route; give --plan or --account",
                search->override.limit.data);
    search->override.target = route->label;
    return consider_list(search, route->limits, NULL);
}

/* An account that only `keys.lookup` knows may be on any plan. */
static int search_account(struct search *search)
{
    struct call *call = search->call;
    const struct policy *policy = call->policy;
    int result = accounts_find(call, search->override.target.data);
    const struct plan *own = policy_find_plan(policy, slice_of(call->account.plan));
    bool is_looked_up = result == -ENOENT && policy->keys.has_lookup;

    if (is_looked_up) {
        call_warn(call, "the store has no such account, so it is taken for one of `keys.lookup`");
        result = 0;
    }
    for (size_t i = 0; result == 0 && i < policy->plan_count; i++)
        if (is_looked_up || &policy->plans[i] == own)
            result = consider_list(search, policy->plans[i].limits, &policy->plans[i]);
    for (size_t i = 0; result == 0 && i < policy->route_count; i++)
        result = consider_list(search, policy->routes[i].limits, NULL);
    return result;
}

static int refuse_limit(struct search *search)
{
    const struct override *override = &search->override;

    error_describe(&search->call->error, "the %s%s%s has no limit \"%s\"",
                   limits_scope_name(override->scope), override->target.length ? " " : "",
                   override->target.data, override->limit.data);
    return call_suggest(search->call, -ENOENT, override->limit.data, search->names,
                        search->name_count);
}

static int check_in_kernel(struct search *search)
{
    struct call *call = search->call;
    size_t index = limits_find_in_kernel(search->override.limit);

    if (!call->daemon->kernel)
        return error_set(&call->error, EINVAL,
                         "the daemon works alone; name `kernel.interfaces` in the configuration");
    for (enum kernel_limit i = 0; i < KERNEL_LIMIT_COUNT; i++)
        offer_name(search, kernel_limit_name(i));
    if (index == KERNEL_LIMIT_COUNT)
        return refuse_limit(search);

    const struct kernel_limit_policy *file = &call->policy->kernel.limits[index];
    search->override.limit = slice_of(search->names[index]);
    if (!search->override.values.rate.count &&
        (file->is_off || (index == KERNEL_NEWCOMERS && !file->rate.count)))
        return error_set(&call->error, EINVAL, "\"%s\" is off in the file, so it needs a rate",
                         search->names[index]);
    return check_kind(call, &search->override, LIMIT_BUCKET);
}

static int search_scope(struct search *search)
{
    enum override_scope scope = search->override.scope;

    if (scope == OVERRIDE_KERNEL)
        return check_in_kernel(search);

    int result = scope == OVERRIDE_PLAN    ? search_plan(search)
                 : scope == OVERRIDE_ROUTE ? search_route(search)
                                           : search_account(search);
    return result == 0 && !search->found ? refuse_limit(search) : result;
}

int override_check(struct call *call, struct override *override)
{
    struct search search = {.call = call, .override = *override};
    int result = search_scope(&search);

    *override = search.override;
    return result;
}
