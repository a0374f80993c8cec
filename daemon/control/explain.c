#include "control/explain.h"

#include <ctype.h>
#include <stdio.h>

#include "base/clock.h"
#include "control/access.h"
#include "control/diagnosis.h"
#include "control/limits.h"
#include "policy/pattern.h"

/* Takes "/path" or "POST /path" in the method's place too, and turns the method into capitals. */
static int tidy_request(struct call *call)
{
    char *method = cJSON_GetStringValue(cJSON_GetObjectItem(call->arguments, "method"));
    const char *slash = method ? strchr(method, '/') : NULL;

    if (slash && (slash == method || slash[-1] == ' ') && !call_argument(call, "path")) {
        if (!cJSON_AddStringToObject(call->arguments, "path", slash))
            return error_no_memory(&call->error);
        method[strcspn(method, " /")] = '\0';
        if (!method[0]) {
            cJSON_DeleteItemFromObject(call->arguments, "method");
            method = NULL;
        }
    }
    if (method && !pattern_find_method(slice_of(method)))
        call_warn(call, "\"%s\" is not a method that a route can name", method);

    const char *path = call_argument(call, "path");
    if (path ? path[0] != '/' : method != NULL)
        return error_set(&call->error, EINVAL, "write the request like POST /api/create");
    for (char *letter = method; letter && *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return 0;
}

int explain_begin(struct call *call)
{
    if (!call_argument(call, "address") && !call_argument(call, "key"))
        return error_set(&call->error, EINVAL, "give an address, a key or both");

    int result = tidy_request(call);
    return result == 0 ? survey_create(call) : result;
}

static void hear_verdict(struct inquiry *inquiry)
{
    struct call *call = inquiry->owner;

    call->resume(call, 0);
}

int explain_ask(struct call *call)
{
    struct survey *survey = call->survey;
    const char *method = call_argument(call, "method");
    const char *host = call_argument(call, "host");

    if (!call_argument(call, "path"))
        return survey_read(call);

    struct inquiry *inquiry = survey->inquiry = gate_begin(call->daemon->gate);
    if (!inquiry)
        return error_no_memory(&call->error);
    inquiry->request = (struct gate_request){
        .method = slice_of(method ? method : "GET"),
        .target = slice_of(call_argument(call, "path")),
        .host = slice_of(host ? host : ""),
        .peer = survey->address,
        .dry_run = true,
        .key = survey->has_key ? &survey->key.hash : NULL,
    };
    inquiry->decided = hear_verdict;
    inquiry->owner = call;
    return gate_ask(inquiry) ? 0 : CALL_PENDING;
}

/* The limits of a verdict, as the readings that a survey would have made of them. */
static struct reading read_check(struct call *call, const struct verdict *verdict, size_t index)
{
    const struct limit *limit = verdict->limits[index];
    bool is_routes = limits_find(verdict->route->limits, limit->name) == limit;
    struct reading reading = {
        .allowance.limit = limit,
        .allowance.plan = is_routes ? NULL : policy_find_plan(verdict->policy, verdict->plan),
        .allowance.route = is_routes ? verdict->route : NULL,
        .standing = verdict->checks[index].standing,
    };

    allowance_resolve(&reading.allowance, call->daemon->session, verdict->account, call->now_us);
    return reading;
}

static void judge_request(struct call *call, struct diagnosis *diagnosis)
{
    const struct verdict *verdict = &call->survey->inquiry->verdict;

    diagnosis->has_request = true;
    diagnosis->route = verdict->route;
    diagnosis->problem = verdict->problem != PROBLEM_NONE ? verdict->problem : verdict->shadowed;
    diagnosis->shadow = verdict->problem == PROBLEM_NONE && verdict->shadowed != PROBLEM_NONE;
    diagnosis->wait_us = verdict->retry_after_s * US_PER_S;
    for (size_t i = 0; i < verdict->limit_count; i++) {
        struct reading reading = read_check(call, verdict, i);

        survey_put_reading(&call->reply, &reading);
        if (reading.allowance.limit == verdict->refuser)
            diagnosis->refuser = reading.allowance;
    }
}

static enum problem judge_key(const struct call *call)
{
    const struct survey *survey = call->survey;

    if (!survey->has_key || survey_plan(call))
        return PROBLEM_NONE;
    if (survey->key.status == KEY_UNCHECKED)
        return PROBLEM_LIMITER_UNAVAILABLE;
    return survey->key.status == KEY_KNOWN ? PROBLEM_WRONG_PLAN : PROBLEM_UNAUTHORIZED;
}

/* Without a request, the limit with the longest wait speaks for the caller. */
static void judge_caller(struct call *call, bool is_allowed, struct diagnosis *diagnosis)
{
    const struct survey *survey = call->survey;

    diagnosis->problem = judge_key(call);
    for (size_t i = 0; i < survey->read_count; i++) {
        const struct reading *reading = survey_reading(survey, i);
        const struct limit *limit = reading->allowance.limit;

        if (is_allowed && reading->allowance.name.subject.kind == SUBJECT_ADDRESS)
            continue;
        survey_put_reading(&call->reply, reading);
        if (limit->shadow || reading->standing.wait_us <= diagnosis->wait_us)
            continue;
        diagnosis->problem =
            limit == &call->policy->rejections ? PROBLEM_REJECTIONS : PROBLEM_OVER_LIMIT;
        diagnosis->refuser = reading->allowance;
        diagnosis->wait_us = reading->standing.wait_us;
    }
}

struct access_notes {
    struct call *call;
    struct diagnosis *diagnosis;
    bool is_allowed;
    int64_t banned_until_us;
};

static void note_entry(void *context, const struct access_entry *entry)
{
    struct access_notes *notes = context;
    struct json_writer *reply = &notes->call->reply;
    struct diagnosis *diagnosis = notes->diagnosis;
    char repeat[32] = "first ban";

    if (entry->strikes > 1)
        snprintf(repeat, sizeof repeat, "ban %u within a day", entry->strikes);
    json_open_object(reply, NULL);
    json_put_string(reply, "list", entry->list == ACCESS_BAN ? "ban" : "allow");
    access_put_entry(notes->call, entry);
    json_put_string(reply, "repeat", entry->strikes ? repeat : NULL);
    json_close_object(reply);

    notes->is_allowed |= entry->list == ACCESS_ALLOW;
    if (entry->list == ACCESS_BAN)
        notes->banned_until_us = MAX(notes->banned_until_us, entry->until_us);
    if (entry->list == ACCESS_BAN && diagnosis->ban_count < DIAGNOSIS_BANS_MAX)
        diagnosis->bans[diagnosis->ban_count++] = entry->prefix;
}

static struct access_notes put_access(struct call *call, struct diagnosis *diagnosis)
{
    const struct survey *survey = call->survey;
    const struct policy *policy = call->policy;
    struct access_notes notes = {.call = call, .diagnosis = diagnosis};
    const char *exempt = NULL;

    json_open_array(&call->reply, "access");
    if (survey->has_address) {
        store_visit_access_of(call->daemon->store, &survey->address, note_entry, &notes);
        if (prefix_set_contains(&policy->trusted_proxies, &survey->address))
            exempt = "trusted_proxies";
        if (prefix_set_contains(&policy->allow, &survey->address)) {
            exempt = "allow";
            notes.is_allowed = true;
        }
    }
    json_close_array(&call->reply);
    json_put_string(&call->reply, "exempt", exempt);
    return notes;
}

static void put_kernel(struct call *call, struct diagnosis *diagnosis)
{
    struct json_writer *reply = &call->reply;
    struct kernel_explanation kernel;

    if (!call->daemon->kernel || !call->survey->has_address) {
        json_put_string(reply, "kernel", NULL);
        return;
    }
    kernel_explain(call->daemon->kernel, &call->survey->address, &kernel);
    diagnosis->drop = kernel.connection >= OUTCOME_FIRST_DROP ? kernel.connection : kernel.packet;
    json_open_object(reply, "kernel");
    json_put_string(reply, "connection", kernel_outcome_name(kernel.connection));
    json_put_string(reply, "packet", kernel_outcome_name(kernel.packet));
    json_put_bool(reply, "newcomer", !kernel.served);
    json_open_array(reply, "limits");
    for (enum kernel_limit i = 0; i < KERNEL_LIMIT_COUNT; i++) {
        const struct kernel_balance *balance = &kernel.balances[i];

        if (!balance->applies || diagnosis->drop == OUTCOME_BANNED)
            continue;
        json_open_object(reply, NULL);
        json_put_string(reply, "limit", kernel_limit_name(i));
        limits_put_numbers(reply, balance->limit.rate, balance->limit.burst);
        json_put_number(reply, "remaining", balance->remaining);
        json_put_number(reply, "more_in_s", (uint64_t)clock_ceil_s(balance->wait_us));
        json_close_object(reply);
        if (i == diagnosis_kernel_limit(diagnosis->drop)) {
            diagnosis->kernel_limit = balance->limit;
            diagnosis->wait_us = balance->wait_us;
        }
    }
    json_close_array(reply);
    json_close_object(reply);
    if (diagnosis->drop >= OUTCOME_FIRST_DROP)
        diagnosis->shadow = kernel.shadow;
}

int explain_write(struct call *call)
{
    static const char *const key_states[] = {[KEY_KNOWN] = "known",
                                             [KEY_UNKNOWN] = "unknown",
                                             [KEY_REVOKED] = "revoked",
                                             [KEY_UNCHECKED] = "unchecked"};
    const struct survey *survey = call->survey;
    struct json_writer *reply = &call->reply;
    struct diagnosis diagnosis = {.shadow = call->policy->shadow};

    survey_put_caller(call);
    json_put_string(reply, "key_status", survey->has_key ? key_states[survey->key.status] : NULL);
    json_put_string(reply, "path", call_argument(call, "path"));

    struct access_notes access = put_access(call, &diagnosis);
    json_open_array(reply, "limits");
    if (survey->inquiry)
        judge_request(call, &diagnosis);
    else
        judge_caller(call, access.is_allowed, &diagnosis);
    json_close_array(reply);
    json_put_string(reply, "route", diagnosis.route ? diagnosis.route->label.data : NULL);

    if (access.banned_until_us && !access.is_allowed) {
        diagnosis.problem = PROBLEM_BANNED;
        diagnosis.wait_us = access.banned_until_us == STORE_FOREVER
                                ? STORE_FOREVER
                                : access.banned_until_us - call->now_us;
    }
    put_kernel(call, &diagnosis);
    diagnosis_put(call, &diagnosis);
    return 0;
}
