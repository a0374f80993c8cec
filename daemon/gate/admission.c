/* The order is ban, key, lock-out, plan, limits. Steps are written last first, so read upwards.
 *
 * An address that is locked out must learn nothing about a key, and cause no look-up. Where this
 * node knows the key, the lock-out is checked within the one decision that the request needs
 * anyway, and either way the answer is the same 429. */
#include "gate/admission.h"

#include "base/clock.h"
#include "gate/arrival.h"
#include "gate/charge.h"
#include "gate/credential.h"
#include "gate/escalation.h"
#include "gate/reply.h"
#include "gate/upstream_headers.h"

/* What a ban without an end gives as its wait. */
#define ENDLESS_BAN_WAIT_US (86400 * US_PER_S)

static void publish(struct passage *passage)
{
    const struct gate_hooks *hooks = &passage->gate->hooks;

    if (hooks->observe && !passage->inquiry.request.dry_run && !passage->progress.concluded)
        hooks->observe(hooks->context, &passage->inquiry.verdict);
    passage->progress.concluded = true;
}

static bool refuse(struct passage *passage, enum problem problem)
{
    escalation_count(passage, problem);
    passage->progress.awaits_status = false;
    passage->inquiry.verdict.shadowed = PROBLEM_NONE;
    reply_refuse(passage, problem);
    publish(passage);
    return true;
}

static bool conclude(struct passage *passage)
{
    struct verdict *verdict = &passage->inquiry.verdict;
    enum problem objection = passage->progress.objection;

    if (objection != PROBLEM_NONE) {
        if (!verdict->policy->shadow)
            return refuse(passage, objection);
        verdict->shadowed = escalation_count(passage, objection) ? PROBLEM_BANNED : objection;
        passage->progress.awaits_status = false;
    }
    reply_pass(passage);
    upstream_headers_write(passage);
    publish(passage);
    return true;
}

/* Records a reason to refuse, and says whether that settles it. Shadow mode goes on, so that the
 * upstream still learns who is calling, and so does a dry run, to show the limits. */
static bool object(struct passage *passage, enum problem problem, int64_t wait_us)
{
    struct verdict *verdict = &passage->inquiry.verdict;

    if (passage->progress.objection == PROBLEM_NONE) {
        passage->progress.objection = problem;
        verdict->retry_after_s = clock_ceil_s(wait_us);
    }
    return !verdict->policy->shadow && !passage->inquiry.request.dry_run;
}

static bool stop(struct passage *passage, enum problem problem)
{
    object(passage, problem, 0);
    return conclude(passage);
}

static bool object_for_limit(struct passage *passage, enum problem problem, const struct bill *bill,
                             size_t index)
{
    if (passage->progress.objection == PROBLEM_NONE) {
        passage->inquiry.verdict.refuser = bill->limits[index];
        passage->progress.refused_size = bill->checks[index].rule.size;
    }
    return object(passage, problem, bill->checks[index].standing.wait_us);
}

/* What would have been refused already is charged nothing. */
static enum decision_mode charging_mode(const struct passage *passage)
{
    return passage->inquiry.request.dry_run || passage->progress.objection != PROBLEM_NONE
               ? DECISION_PEEK
               : DECISION_ENFORCE;
}

static bool counts_rejections(const struct passage *passage)
{
    const struct verdict *verdict = &passage->inquiry.verdict;

    return verdict->policy->counts_rejections && !verdict->access.allowed;
}

static void note_accepted_key(struct passage *passage)
{
    const struct progress *progress = &passage->progress;

    if (progress->caller.key && !progress->key_is_noted && !progress->stranger &&
        counts_rejections(passage) && charging_mode(passage) == DECISION_ENFORCE)
        accepted_keys_note(passage->gate->memory, progress->caller.key, &passage->client_prefix,
                           passage->now_us);
}

static void judge_limits(struct passage *passage)
{
    struct verdict *verdict = &passage->inquiry.verdict;
    const struct bill *bill = &passage->bill;

    verdict->limit_count = bill->count;
    verdict->limits = bill->limits;
    verdict->checks = bill->checks;
    for (size_t i = 0; i < bill->count; i++) {
        if (!bill->checks[i].lacked_room)
            continue;
        if (!bill->checks[i].shadow) {
            object_for_limit(passage, PROBLEM_OVER_LIMIT, bill,
                             decision_refuser(bill->checks, bill->count));
            return;
        }
        if (!verdict->refuser && passage->progress.objection == PROBLEM_NONE) {
            verdict->shadowed = PROBLEM_OVER_LIMIT;
            verdict->refuser = bill->limits[i];
        }
    }
}

static bool hear_charge(struct passage *passage)
{
    const struct limit_question *question = &passage->limit_question;
    struct bill *bill = &passage->bill;

    if (question->outcome == OUTCOME_UNAVAILABLE)
        return stop(passage, PROBLEM_LIMITER_UNAVAILABLE);
    if (question->outcome == OUTCOME_UNMETERED)
        return conclude(passage);
    if (passage->progress.lock_out_is_due && bill->checks[--bill->count].lacked_room &&
        object_for_limit(passage, PROBLEM_REJECTIONS, bill, bill->count))
        return conclude(passage);
    note_accepted_key(passage);
    passage->now_us = question->now_us;
    judge_limits(passage);
    return conclude(passage);
}

static bool settle_bill(struct passage *passage)
{
    if (passage->progress.lock_out_is_due)
        charge_add_rejections(passage, &passage->bill, true);
    if (passage->bill.count)
        return passage_decide(passage, &passage->bill, charging_mode(passage), hear_charge);
    note_accepted_key(passage);
    return conclude(passage);
}

static bool ask_about_rejections(struct passage *passage, enum decision_mode mode,
                                 passage_step *next)
{
    passage->side_bill.count = 0;
    charge_add_rejections(passage, &passage->side_bill, false);
    return passage_decide(passage, &passage->side_bill, mode, next);
}

/* Says whether the answer about rejections settles the request. */
static bool is_locked_out(struct passage *passage)
{
    passage->progress.lock_out_is_due = false;
    return passage->limit_question.outcome == OUTCOME_REFUSED &&
           object_for_limit(passage, PROBLEM_REJECTIONS, &passage->side_bill, 0);
}

static bool hear_lock_out_before_charge(struct passage *passage)
{
    return is_locked_out(passage) ? conclude(passage) : settle_bill(passage);
}

static bool charges_refusals(const struct bill *bill)
{
    for (size_t i = 0; i < bill->count; i++)
        if (bill->checks[i].count_refused)
            return true;
    return false;
}

static bool charge(struct passage *passage)
{
    if (!charge_draw_up(passage))
        return stop(passage, PROBLEM_LIMITER_UNAVAILABLE);

    /* A lock-out touches no quota, not even one that counts every attempt. */
    if (passage->progress.lock_out_is_due && charges_refusals(&passage->bill))
        return ask_about_rejections(passage, DECISION_PEEK, hear_lock_out_before_charge);
    return settle_bill(passage);
}

/* Only a caller with a plan's name gets as far as the wrong plan. */
static enum problem rejection_of(const struct passage *passage)
{
    return passage->inquiry.verdict.plan.length ? PROBLEM_WRONG_PLAN : PROBLEM_UNAUTHORIZED;
}

static bool hear_rejection(struct passage *passage)
{
    return is_locked_out(passage) ? conclude(passage) : stop(passage, rejection_of(passage));
}

static bool reject(struct passage *passage)
{
    const struct key_hash *key = passage->progress.caller.key;

    if (!counts_rejections(passage))
        return stop(passage, rejection_of(passage));
    if (key && rejection_of(passage) == PROBLEM_UNAUTHORIZED && !passage->inquiry.request.dry_run)
        accepted_keys_forget(passage->gate->memory, key, &passage->client_prefix);
    return ask_about_rejections(passage, charging_mode(passage), hear_rejection);
}

/* `plan` is NULL if the file has none of that name. */
static bool enter_plan(struct passage *passage, const struct plan *plan, struct slice name)
{
    const struct route *route = passage->inquiry.verdict.route;

    passage->progress.caller.plan = plan;
    passage->inquiry.verdict.plan = name;
    for (size_t i = 0; i < route->plan_count; i++)
        if (route->plans[i] == plan)
            return charge(passage);
    return reject(passage);
}

static bool judge_key(struct passage *passage)
{
    struct verdict *verdict = &passage->inquiry.verdict;
    const struct key_question *question = &passage->key_question;
    const struct plan *unknown = verdict->policy->keys.unknown;

    if (question->status == KEY_KNOWN) {
        struct slice plan = slice_of(question->account.plan);

        verdict->account = passage->progress.caller.account = slice_of(question->account.name);
        return enter_plan(passage, policy_find_plan(verdict->policy, plan), plan);
    }
    if (question->status == KEY_UNCHECKED)
        return stop(passage, PROBLEM_LIMITER_UNAVAILABLE);
    if (question->status == KEY_REVOKED || !unknown)
        return reject(passage);
    passage->progress.stranger = passage->progress.awaits_status = true;
    return enter_plan(passage, unknown, unknown->name);
}

static bool needs_look_up(const struct passage *passage)
{
    return passage->key_question.status == KEY_UNKNOWN &&
           passage->inquiry.verdict.policy->keys.has_lookup;
}

static bool hear_identity(struct passage *passage)
{
    const struct gate_hooks *hooks = &passage->gate->hooks;

    if (!needs_look_up(passage))
        return judge_key(passage);
    if (!hooks->look_up)
        return stop(passage, PROBLEM_LIMITER_UNAVAILABLE);
    return passage_await(
        passage,
        hooks->look_up(hooks->context, passage->inquiry.verdict.policy, &passage->key_question),
        judge_key);
}

static bool identify(struct passage *passage)
{
    return passage_await(passage, store_identify(passage->gate->session, &passage->key_question),
                         hear_identity);
}

static bool hear_lock_out_before_identity(struct passage *passage)
{
    if (passage->limit_question.outcome == OUTCOME_UNAVAILABLE)
        return stop(passage, PROBLEM_LIMITER_UNAVAILABLE);
    return is_locked_out(passage) ? conclude(passage) : identify(passage);
}

static bool check_key(struct passage *passage)
{
    struct progress *progress = &passage->progress;
    struct key_question *question = &passage->key_question;

    passage->inquiry.verdict.key = progress->caller.key = &question->hash;
    if (counts_rejections(passage)) {
        enum acceptance acceptance = accepted_keys_recall(passage->gate->memory, &question->hash,
                                                          &passage->client_prefix, passage->now_us);

        progress->lock_out_is_due = acceptance == ACCEPTED_NEVER;
        progress->key_is_noted = acceptance == ACCEPTED_THIS_SECOND;
    }
    if (!progress->lock_out_is_due)
        return identify(passage);
    if (store_identify_from_memory(passage->gate->session, question) && !needs_look_up(passage))
        return judge_key(passage);
    return ask_about_rejections(passage, DECISION_PEEK, hear_lock_out_before_identity);
}

static bool authenticate(struct passage *passage)
{
    const struct gate_request *request = &passage->inquiry.request;
    const struct verdict *verdict = &passage->inquiry.verdict;
    const struct plan *guest = verdict->policy->guest;
    struct key_hash *hash = &passage->key_question.hash;
    enum credential credential = CREDENTIAL_KEY;

    if (request->key)
        *hash = *request->key;
    else
        credential = credential_find(&verdict->policy->keys, request->headers, verdict->target,
                                     &passage->body, hash);
    if (credential == CREDENTIAL_KEY)
        return check_key(passage);
    if (credential == CREDENTIAL_TWO_KEYS)
        return stop(passage, PROBLEM_TWO_KEYS);
    if (credential == CREDENTIAL_BLANK || verdict->route->auth == AUTH_REQUIRED)
        return reject(passage);
    return guest ? enter_plan(passage, guest, guest->name) : charge(passage);
}

static bool is_stopped_by_ban(struct passage *passage)
{
    struct access_standing access = passage->inquiry.verdict.access;

    if (access.allowed || access.banned_until_us <= passage->now_us)
        return false;
    return object(passage, PROBLEM_BANNED,
                  access.banned_until_us == STORE_FOREVER
                      ? ENDLESS_BAN_WAIT_US
                      : access.banned_until_us - passage->now_us);
}

/* A front proxy that does not name the scheme would be sent round in circles. */
static bool needs_https(const struct passage *passage)
{
    const struct gate_request *request = &passage->inquiry.request;

    return passage->inquiry.verdict.route->redirect_https && !passage->progress.secure &&
           !request->dry_run &&
           (!request->decide || passage_has_header(passage, HEADER_X_FORWARDED_PROTO));
}

bool admission_start(struct passage *passage)
{
    enum problem problem = arrival_read(passage);
    const struct route *route = passage->inquiry.verdict.route;

    if (problem != PROBLEM_NONE && problem != PROBLEM_AMBIGUOUS_TARGET)
        return refuse(passage, problem);
    if (is_stopped_by_ban(passage))
        return conclude(passage);
    if (problem != PROBLEM_NONE)
        return stop(passage, problem);
    if (!route)
        return conclude(passage);
    if (needs_https(passage))
        return refuse(passage, passage->host.length ? PROBLEM_NEEDS_HTTPS : PROBLEM_MALFORMED);
    if (route->auth == AUTH_NONE || passage->progress.preflight)
        return charge(passage);
    return authenticate(passage);
}

void admission_fail(struct passage *passage, enum problem problem)
{
    if (!passage->progress.introduced)
        arrival_read(passage);
    passage->inquiry.verdict.refuser = NULL;
    passage->inquiry.verdict.retry_after_s = 0;
    refuse(passage, problem);
}
