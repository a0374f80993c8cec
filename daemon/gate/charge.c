#include "gate/charge.h"

#include <math.h>

#include "gate/header_name.h"

static struct slice header_value(struct header_list headers, struct slice name)
{
    for (size_t i = 0; i < headers.count; i++)
        if (headers.items[i].value.length && header_name_matches(headers.items[i].name, name))
            return headers.items[i].value;
    return SLICE("");
}

static void name_counter(struct passage *passage, const struct limit *limit,
                         struct counter_name *name)
{
    const struct caller *caller = &passage->progress.caller;

    if (passage->progress.preflight) {
        allowance_name_address(name, limit->counter, caller->client);
        return;
    }
    allowance_name(name, limit, caller);
    if (limit->per != PER_HEADER)
        return;

    struct slice value = header_value(passage->inquiry.request.headers, limit->header);
    struct key_hash *hash = &passage->header_hashes[passage->bill.count];

    if (value.length) {
        *hash = key_hash_of(value);
        name->subject.kind = SUBJECT_HEADER;
        name->subject.id = (struct slice){(const char *)hash, sizeof *hash};
    }
}

static void add_limit(struct passage *passage, const struct limit *limit, const struct plan *plan)
{
    const struct verdict *verdict = &passage->inquiry.verdict;
    struct bill *bill = &passage->bill;
    struct counter_name *name = &bill->names[bill->count];
    struct limit_check *check = &bill->checks[bill->count];
    struct allowance allowance;

    name_counter(passage, limit, name);
    if (name->subject.kind == SUBJECT_ADDRESS && verdict->access.allowed)
        return;
    allowance.limit = limit;
    allowance.plan = plan;
    allowance.route = verdict->route;
    allowance_resolve(&allowance, passage->gate->session, verdict->account, passage->now_us);
    *check = (struct limit_check){
        .rule = allowance.rule,
        .cost = verdict->route->cost,
        .shadow = limit->shadow,
        .count_refused = limit->count_refused,
        .room_only = limit->count_status_count > 0,
    };
    passage->progress.awaits_status |= check->room_only;
    bill->limits[bill->count++] = limit;
}

static double tightest_rate_per_s(const struct route *route, const struct plan *plan)
{
    double tightest = INFINITY;

    for (size_t i = 0; i < plan->limits.count; i++) {
        const struct limit *limit = &plan->limits.items[i];

        if (route_charges(route, limit) && !limit->shadow)
            tightest = MIN(tightest, allowance_rate_per_s(limit->rule.rate));
    }
    return tightest;
}

/* A preflight shows no key, and must not hold back whichever caller it is for. */
static const struct plan *most_generous_plan(const struct route *route)
{
    const struct plan *best = NULL;

    for (size_t i = 0; route->auth != AUTH_NONE && i < route->plan_count; i++)
        if (!best || tightest_rate_per_s(route, route->plans[i]) > tightest_rate_per_s(route, best))
            best = route->plans[i];
    return best;
}

static bool move_to_preflight_counters(struct bill *bill, struct buffer *text)
{
    const struct slice mark = SLICE("@preflight@");

    buffer_restart(text);
    for (size_t i = 0; i < bill->count; i++) {
        buffer_append(text, mark);
        buffer_append(text, bill->names[i].limit);
    }
    if (text->failed)
        return false;
    for (size_t i = 0, offset = 0; i < bill->count; i++) {
        struct slice *name = &bill->names[i].limit;

        *name = (struct slice){text->data + offset, mark.length + name->length};
        offset += name->length;
    }
    return true;
}

bool charge_draw_up(struct passage *passage)
{
    const struct route *route = passage->inquiry.verdict.route;
    bool preflight = passage->progress.preflight;
    const struct plan *plan = preflight ? most_generous_plan(route) : passage->progress.caller.plan;
    bool reports = passage->inquiry.request.dry_run || (route->reply != REPLY_PLAIN && !preflight);

    passage->bill.count = 0;
    if (route->cost == 0 && !reports)
        return true;
    for (size_t i = 0; plan && i < plan->limits.count; i++)
        if (route_charges(route, &plan->limits.items[i]))
            add_limit(passage, &plan->limits.items[i], plan);
    for (size_t i = 0; i < route->limits.count; i++)
        add_limit(passage, &route->limits.items[i], NULL);
    return !preflight || move_to_preflight_counters(&passage->bill, &passage->counter_text);
}

void charge_add_rejections(const struct passage *passage, struct bill *bill, bool room_only)
{
    const struct limit *limit = &passage->inquiry.verdict.policy->rejections;

    bill->limits[bill->count] = limit;
    allowance_name_address(&bill->names[bill->count], limit->counter, &passage->client_prefix);
    bill->checks[bill->count++] =
        (struct limit_check){.rule = limit->rule, .cost = 1, .room_only = room_only};
}
