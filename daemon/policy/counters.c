/* Limits of one name share counters. This checks that they can, and keeps apart those that cannot.
 *
 * A store knows a counter by its name, subject and kind, and takes a new window for a change of
 * policy. So two windows of different lengths that one subject meets in turn need two names. */
#include <stdlib.h>

#include "policy/sections.h"

struct use {
    struct limit *limit;
    const struct plan *plan; /* NULL on a route */
    size_t route_index;
    size_t order;
};

/* By name, and within a name the routes' first. */
static int compare_uses(const void *a, const void *b)
{
    const struct use *first = a;
    const struct use *second = b;
    int order = policy_compare_names(first->limit->name, second->limit->name);

    return order ? order : first->order < second->order ? -1 : 1;
}

static bool same_subject(const struct limit *a, const struct limit *b)
{
    return a->per == b->per && slice_equal_fold(a->header, b->header);
}

/* A caller who lacks the key or the header is counted by address. */
static bool may_count_addresses(const struct policy *policy, const struct use *use)
{
    enum limit_per per = use->limit->per;

    if (per == PER_KEY || per == PER_ACCOUNT)
        return !use->plan || use->plan == policy->guest || use->plan == policy->keys.unknown;
    return per != PER_ALL;
}

static bool would_corrupt(const struct policy *policy, const struct use *a, const struct use *b)
{
    const struct limit_rule *rule = &a->limit->rule;
    bool follows_the_plan = a->limit->per == PER_KEY || a->limit->per == PER_ACCOUNT;

    if (rule->kind == LIMIT_BUCKET || rule->kind != b->limit->rule.kind ||
        rule->rate.period_s == b->limit->rule.rate.period_s)
        return false;
    if (may_count_addresses(policy, a) && may_count_addresses(policy, b))
        return true;
    /* A key or an account is on one plan at a time, and takes its usage along to the next. */
    return same_subject(a->limit, b->limit) && !(follows_the_plan && a->plan && b->plan);
}

static int check_agreement(struct reader *reader, const struct use *first, const struct use *use)
{
    const struct limit_rule *wanted = &first->limit->rule;
    const struct limit_rule *rule = &use->limit->rule;
    bool agrees = rule->kind == wanted->kind && rule->rate.period_s == wanted->rate.period_s;
    char rates[2][RATE_TEXT_MAX];

    if (agrees && same_subject(first->limit, use->limit))
        return 0;
    buffer_printf(&reader->place, "routes[%zu].limits.%s", use->route_index, use->limit->name.data);
    if (!agrees)
        return error_set(reader->error, EINVAL,
                         "%s \"%s\" cannot share a counter with %s \"%s\" in routes[%zu]; give "
                         "both one kind and window, or give them different names",
                         limit_kind_name(rule->kind), rate_format(rule->rate, rates[0]),
                         limit_kind_name(wanted->kind), rate_format(wanted->rate, rates[1]),
                         first->route_index);
    reader_warn(reader, "its \"per\" differs from that in routes[%zu], so they count apart",
                first->route_index);
    reader->place.length = 0;
    return 0;
}

/* Routes' buckets of one name hold the largest burst among those of their subject. */
static void set_reserves(const struct use *uses, size_t count)
{
    uint32_t largest[PER_ALL + 1] = {0};

    for (size_t i = 0; i < count; i++)
        largest[uses[i].limit->per] = MAX(largest[uses[i].limit->per], uses[i].limit->rule.size);
    for (size_t i = 0; i < count; i++)
        uses[i].limit->rule.reserve = largest[uses[i].limit->per] - uses[i].limit->rule.size;
}

static int name_counter(struct reader *reader, struct limit *limit, bool with_window)
{
    CLEANUP(buffer_free) struct buffer name = {0};

    buffer_append(&name, limit->name);
    for (size_t i = 0; i < name.length; i++)
        name.data[i] = ascii_lower(name.data[i]);
    if (with_window && limit->rule.rate.period_s == RATE_MONTH)
        buffer_append(&name, SLICE("@month"));
    else if (with_window)
        buffer_printf(&name, "@%u", limit->rule.rate.period_s);
    return reader_keep_buffer(reader, &name, &limit->counter);
}

static int assign_group(struct reader *reader, const struct use *uses, size_t count)
{
    size_t on_routes = 0;
    int result = 0;

    for (; on_routes < count && !uses[on_routes].plan && result == 0; on_routes++)
        result = check_agreement(reader, &uses[0], &uses[on_routes]);
    if (uses[0].limit->rule.kind == LIMIT_BUCKET)
        set_reserves(uses, on_routes);
    for (size_t i = 0; i < count && result == 0; i++) {
        bool apart = false;

        for (size_t j = 0; uses[i].plan && j < count && !apart; j++)
            apart = would_corrupt(reader->policy, &uses[i], &uses[j]);
        /* One that has the routes' kind and window can always share their counter. */
        if (on_routes && uses[i].limit->rule.kind == uses[0].limit->rule.kind &&
            uses[i].limit->rule.rate.period_s == uses[0].limit->rule.rate.period_s)
            apart = false;
        result = name_counter(reader, uses[i].limit, apart);
    }
    return result;
}

static void add_uses(struct buffer *uses, struct limit_list limits, const struct plan *plan,
                     size_t route_index)
{
    for (size_t i = 0; i < limits.count; i++) {
        struct use use = {(struct limit *)&limits.items[i], plan, route_index, uses->length};

        buffer_append(uses, (struct slice){(const char *)&use, sizeof use});
    }
}

int counters_assign(struct reader *reader)
{
    CLEANUP(buffer_free) struct buffer all = {0};
    const struct policy *policy = reader->policy;
    int result = 0;

    for (size_t i = 0; i < policy->route_count; i++)
        add_uses(&all, policy->routes[i].limits, NULL, i);
    for (size_t i = 0; i < policy->plan_count; i++)
        add_uses(&all, policy->plans[i].limits, &policy->plans[i], 0);
    if (all.failed)
        return error_no_memory(reader->error);

    struct use *uses = (void *)all.data;
    size_t count = all.length / sizeof *uses;
    if (count)
        qsort(uses, count, sizeof *uses, compare_uses);
    for (size_t start = 0, end = 0; start < count && result == 0; start = end) {
        while (end < count && slice_equal_fold(uses[start].limit->name, uses[end].limit->name))
            end++;
        result = assign_group(reader, uses + start, end - start);
    }
    return result;
}
