#include "gate/allowance.h"

#include <math.h>

#include "store/admin.h"

struct limit_rule allowance_override(const struct limit *limit,
                                     const struct override_values *overrides, size_t count)
{
    struct limit_rule rule = limit->rule;
    uint32_t burst = limit->burst_is_default ? 0 : rule.size;

    for (size_t i = 0; i < count; i++) {
        struct rate rate = overrides[i].rate;

        /* An override outlives reloads, so the limit may no longer be of a kind that has months. */
        if (rate.count && (rate.period_s != RATE_MONTH || rule.kind == LIMIT_FIXED))
            rule.rate = rate;
        if (overrides[i].burst)
            burst = overrides[i].burst;
    }
    rule.size = rule.kind == LIMIT_BUCKET && burst ? burst : rule.rate.count;
    if (rule.reserve)
        rule.reserve = MAX(limit->rule.size + limit->rule.reserve, rule.size) - rule.size;
    return rule;
}

void allowance_resolve(struct allowance *allowance, struct store_session *session,
                       struct slice account, int64_t now_us)
{
    const struct limit *limit = allowance->limit;
    const struct plan *plan = allowance->plan;
    struct override_values overrides[2];
    size_t count = 0;

    allowance->scope = plan ? OVERRIDE_PLAN : OVERRIDE_ROUTE;
    if ((plan || allowance->route) &&
        store_find_override(session, allowance->scope, plan ? plan->name : allowance->route->label,
                            limit->name, now_us, &overrides[count]))
        count++;
    if (account.length && (plan || limit->per == PER_KEY || limit->per == PER_ACCOUNT) &&
        store_find_override(session, OVERRIDE_ACCOUNT, account, limit->name, now_us,
                            &overrides[count])) {
        allowance->scope = OVERRIDE_ACCOUNT;
        count++;
    }
    allowance->overridden = count > 0;
    allowance->rule = count ? allowance_override(limit, overrides, count) : limit->rule;
}

static void set_subject(struct subject *subject, enum subject_kind kind, const void *id,
                        size_t length)
{
    subject->kind = kind;
    subject->id = (struct slice){id, length};
    subject->account = (struct slice){0};
}

void allowance_name_address(struct counter_name *name, struct slice limit,
                            const struct address *client)
{
    name->limit = limit;
    set_subject(&name->subject, SUBJECT_ADDRESS, client, client ? sizeof *client : 0);
}

void allowance_name(struct counter_name *name, const struct limit *limit,
                    const struct caller *caller)
{
    name->limit = limit->counter;
    if (limit->per == PER_ALL) {
        set_subject(&name->subject, SUBJECT_ALL, NULL, 0);
    } else if (limit->per == PER_ACCOUNT && caller->account.length) {
        set_subject(&name->subject, SUBJECT_ACCOUNT, caller->account.data, caller->account.length);
    } else if ((limit->per == PER_KEY || limit->per == PER_ACCOUNT) && caller->key) {
        /* A key that only the upstream knows is the nearest thing to its account. */
        set_subject(&name->subject, SUBJECT_KEY, caller->key, sizeof *caller->key);
        name->subject.account = caller->account;
    } else {
        allowance_name_address(name, limit->counter, caller->client);
    }
}

struct counter_name allowance_escalation_counter(const struct address *client)
{
    struct counter_name name;

    allowance_name_address(&name, SLICE("@escalation"), client);
    return name;
}

struct listing {
    struct store_session *session;
    const struct caller *caller;
    allowance_visitor *visit;
    void *context;
};

static void list_limits(const struct listing *listing, struct limit_list limits,
                        const struct plan *plan, const struct route *route)
{
    for (size_t i = 0; i < limits.count; i++) {
        const struct limit *limit = &limits.items[i];
        struct allowance allowance = {.limit = limit, .plan = plan, .route = route};

        allowance_name(&allowance.name, limit, listing->caller);
        if (allowance.name.subject.id.length == 0)
            continue;
        allowance_resolve(&allowance, listing->session, listing->caller->account,
                          store_now_us(listing->session));
        listing->visit(listing->context, &allowance);
    }
}

/* The limits of a plan that takes keys count an address only if they name no key or account. */
static void list_plans_of_address(const struct listing *listing, const struct policy *policy)
{
    FOR_EACH (plan, policy->plans, policy->plan_count)
        for (size_t i = 0; i < plan->limits.count; i++) {
            const struct limit *limit = &plan->limits.items[i];

            if (plan == policy->guest || limit->per == PER_ADDRESS || limit->per == PER_HEADER)
                list_limits(listing, (struct limit_list){limit, 1}, plan, NULL);
        }
}

static bool can_reach(const struct caller *caller, const struct route *route)
{
    for (size_t i = 0; route->auth != AUTH_NONE && i < route->plan_count; i++)
        if (route->plans[i] == caller->plan)
            return true;
    return caller->client != NULL;
}

void allowance_visit(const struct policy *policy, struct store_session *session,
                     const struct caller *caller, allowance_visitor *visit, void *context)
{
    struct listing listing = {session, caller, visit, context};

    if (caller->plan)
        list_limits(&listing, caller->plan->limits, caller->plan, NULL);
    else if (caller->client)
        list_plans_of_address(&listing, policy);
    for (size_t i = 0; i < policy->route_count; i++)
        if (can_reach(caller, &policy->routes[i]))
            list_limits(&listing, policy->routes[i].limits, NULL, &policy->routes[i]);
    if (policy->counts_rejections)
        list_limits(&listing, (struct limit_list){&policy->rejections, 1}, NULL, NULL);
}

struct peak_search {
    const struct policy *policy;
    struct allowance_peak peak;
};

double allowance_rate_per_s(struct rate rate)
{
    return (double)rate.count / (rate.period_s == RATE_MONTH ? 28 * 86400 : rate.period_s);
}

static void raise_peak(struct allowance_peak *peak, struct limit_rule rule)
{
    peak->per_s = MAX(peak->per_s, (uint32_t)ceil(allowance_rate_per_s(rule.rate)));
    peak->burst = MAX(peak->burst, rule.size);
}

static void consider_limits(struct allowance_peak *peak, struct limit_list limits,
                            const struct override *override)
{
    FOR_EACH (limit, limits.items, limits.count) {
        if (!override)
            raise_peak(peak, limit->rule);
        else if (slice_equal_fold(limit->name, override->limit))
            raise_peak(peak, allowance_override(limit, &override->values, 1));
    }
}

static bool covers(const struct override *override, enum override_scope scope, struct slice target)
{
    return !override || override->scope == OVERRIDE_ACCOUNT ||
           (override->scope == scope && slice_equal_fold(override->target, target));
}

/* Without an override, considers the file. */
static void consider_override(void *context, const struct override *override)
{
    struct peak_search *search = context;
    const struct policy *policy = search->policy;

    for (size_t i = 0; i < policy->plan_count; i++)
        if (covers(override, OVERRIDE_PLAN, policy->plans[i].name))
            consider_limits(&search->peak, policy->plans[i].limits, override);
    for (size_t i = 0; i < policy->route_count; i++)
        if (covers(override, OVERRIDE_ROUTE, policy->routes[i].label))
            consider_limits(&search->peak, policy->routes[i].limits, override);
}

struct allowance_peak allowance_find_peak(const struct policy *policy, struct store *store)
{
    struct peak_search search = {.policy = policy};

    consider_override(&search, NULL);
    store_visit_overrides(store, consider_override, &search);
    return search.peak;
}
