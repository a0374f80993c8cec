#include "gate/escalation.h"

#include <stdio.h>

#include "base/log.h"
#include "gate/problem.h"

static bool exceeded_own_limit(const struct verdict *verdict)
{
    for (size_t i = 0; i < verdict->limit_count; i++)
        if (verdict->checks[i].lacked_room && !verdict->checks[i].shadow &&
            verdict->limits[i]->per != PER_ALL)
            return true;
    return false;
}

/* Refusals during a ban would leave the bucket empty, and renew the ban the moment it ended.
 * A front proxy that is set up wrongly is not its clients' doing. */
static bool is_callers_doing(const struct verdict *verdict, enum problem problem)
{
    if (problem == PROBLEM_OVER_LIMIT)
        return exceeded_own_limit(verdict);
    return problem_describe(problem)->status / 100 == 4 && problem != PROBLEM_BANNED &&
           problem != PROBLEM_INCOMPLETE_CALL;
}

/* The peer of a Unix socket has no address to ban. */
static bool may_be_banned(const struct verdict *verdict)
{
    return !verdict->access.allowed && !address_is_loopback(&verdict->client) &&
           !address_equal(&verdict->client, &(struct address){0}) &&
           !prefix_set_contains(&verdict->policy->trusted_proxies, &verdict->client);
}

static bool empties_bucket(struct passage *passage)
{
    struct counter_name name = allowance_escalation_counter(&passage->client_prefix);
    struct limit_check check = {.rule = passage->inquiry.verdict.policy->escalate.rule, .cost = 1};
    struct limit_question question = {
        .mode = DECISION_ENFORCE, .count = 1, .names = &name, .checks = &check};

    store_decide_privately(passage->gate->session, &question);
    return check.standing.remaining == 0;
}

static void ban(struct passage *passage)
{
    const struct verdict *verdict = &passage->inquiry.verdict;
    const struct escalation_policy *escalate = &verdict->policy->escalate;
    char reason[REASON_SIZE];
    struct automatic_ban ban = {
        .prefix = prefix_of_client(&verdict->client, verdict->policy->ipv6_prefix),
        .first_s = escalate->ban_s,
        .longest_s = escalate->max_ban_s,
        .reason = reason,
    };

    if (verdict->policy->shadow) {
        char text[ADDRESS_TEXT_MAX];

        log_warning_rarely("shadow: would ban %s, which kept sending after %u refusals",
                           prefix_format(&ban.prefix, text), escalate->rule.size);
        return;
    }
    snprintf(reason, sizeof reason, "kept sending after %u refusals", escalate->rule.size);
    store_ban_automatically(passage->gate->session, &ban);
}

bool escalation_count(struct passage *passage, enum problem problem)
{
    const struct verdict *verdict = &passage->inquiry.verdict;

    if (!verdict->policy->escalate.enabled || passage->inquiry.request.dry_run ||
        !is_callers_doing(verdict, problem) || !may_be_banned(verdict) || !empties_bucket(passage))
        return false;
    ban(passage);
    return true;
}
