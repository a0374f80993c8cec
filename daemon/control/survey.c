#include "control/survey.h"

#include <stdlib.h>

#include "base/clock.h"
#include "control/keys.h"
#include "control/limits.h"

/* Each costs a round trip to Redis. */
enum { READINGS_MAX = 2000 };

static int read_key(struct call *call, const char *text, struct key_hash *hash)
{
    if (!key_hash_may_be_id(slice_of(text)))
        return key_hash_parse(slice_of(text), hash, &call->error);

    int result = keys_resolve(call, text, hash);
    if (result != -ENOENT)
        return result;
    call_warn(call, "no account's key has this id, so it is taken for the key itself");
    return 0;
}

int survey_create(struct call *call)
{
    const char *address = call_argument(call, "address");
    const char *key = call_argument(call, "key");
    struct survey *survey = call->survey = calloc(1, sizeof *survey);

    if (!survey)
        return error_no_memory(&call->error);
    survey->call = call;
    survey->has_address = address != NULL;
    survey->has_key = key != NULL;
    if (address) {
        /* Bans and reports name a client by its prefix, so that will do too. */
        struct prefix prefix;

        if (prefix_parse(slice_of(address), &prefix, &call->error) != 0)
            return -EINVAL;

        struct prefix client = prefix_of_client(&prefix.address, call->policy->ipv6_prefix);
        if (prefix.bits < client.bits)
            return error_set(&call->error, EINVAL, "%s is many clients; give one address", address);
        survey->address = prefix.address;
        survey->client = client.address;
    }
    return key ? read_key(call, key, &survey->key.hash) : 0;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    if (survey->inquiry)
        gate_end(survey->inquiry);
    buffer_free(&survey->account_keys);
    buffer_free(&survey->readings);
    buffer_free(&survey->counters);
    free(survey);
}

static int adopt_account(struct survey *survey)
{
    if (survey->key.status == KEY_KNOWN)
        survey->call->account = survey->key.account;
    return 0;
}

static void hear_identity(struct key_question *question)
{
    struct survey *survey = CONTAINER_OF(question, struct survey, key);

    survey->call->resume(survey->call, adopt_account(survey));
}

int survey_identify(struct call *call)
{
    struct survey *survey = call->survey;

    if (!survey->has_key)
        return 0;
    survey->key.done = hear_identity;
    return store_identify(call->daemon->session, &survey->key) ? adopt_account(survey)
                                                               : CALL_PENDING;
}

int survey_look_up(struct call *call)
{
    struct survey *survey = call->survey;

    if (!survey->has_key || survey->key.status != KEY_UNKNOWN ||
        !call->daemon->policy->keys.has_lookup)
        return 0;
    return gate_look_up(call->daemon->gate, &survey->key) ? adopt_account(survey) : CALL_PENDING;
}

const struct plan *survey_plan(const struct call *call)
{
    if (call->survey->has_key && call->survey->key.status == KEY_UNKNOWN)
        return call->policy->keys.unknown;
    return policy_find_plan(call->policy, slice_of(call->account.plan));
}

struct key_filter {
    allowance_visitor *visit;
    struct survey *survey;
};

static void visit_if_per_key(void *context, const struct allowance *allowance)
{
    const struct key_filter *filter = context;

    if (allowance->name.subject.kind == SUBJECT_KEY)
        filter->visit(filter->survey, allowance);
}

static void visit_allowances(struct call *call, allowance_visitor *visit)
{
    struct survey *survey = call->survey;
    const struct policy *policy = call->policy;
    struct store_session *session = call->daemon->session;
    const struct key_hash *keys = (const void *)survey->account_keys.data;
    struct caller caller = {
        .client = survey->has_address ? &survey->client : NULL,
        .key = survey->has_key ? &survey->key.hash : NULL,
        .account = slice_of(call->account.name),
        .plan = survey_plan(call),
    };

    /* An account that only `keys.lookup` knows may be on any plan. */
    if (caller.account.length && !call->account.plan[0]) {
        for (size_t i = 0; i < policy->plan_count; i++) {
            caller.plan = &policy->plans[i];
            allowance_visit(policy, session, &caller, visit, survey);
        }
        return;
    }
    allowance_visit(policy, session, &caller, visit, survey);
    for (size_t i = 0; i < survey->account_keys.length / sizeof *keys; i++) {
        caller.key = &keys[i];
        allowance_visit(policy, session, &caller, visit_if_per_key,
                        &(struct key_filter){visit, survey});
    }
}

static void add_reading(void *context, const struct allowance *allowance)
{
    struct survey *survey = context;
    const struct reading reading = {.allowance = *allowance};

    if (survey->readings.length / sizeof reading < READINGS_MAX)
        buffer_append(&survey->readings, (struct slice){(const char *)&reading, sizeof reading});
    else
        survey->left_out++;
}

static int keep_standing(struct survey *survey)
{
    struct reading *readings = (void *)survey->readings.data;

    if (survey->question.outcome != OUTCOME_PASSED && survey->question.outcome != OUTCOME_REFUSED)
        return error_set(&survey->call->error, EIO, "the store does not answer; see status");
    readings[survey->read_count++].standing = survey->check.standing;
    return 0;
}

static int read_the_rest(struct survey *survey)
{
    int result = 0;

    while (result == 0 && survey->read_count < survey->readings.length / sizeof(struct reading)) {
        const struct allowance *allowance = &survey_reading(survey, survey->read_count)->allowance;

        survey->check = (struct limit_check){.rule = allowance->rule, .cost = 1};
        survey->question.names = &allowance->name;
        if (!store_decide(survey->call->daemon->session, &survey->question))
            return CALL_PENDING;
        result = keep_standing(survey);
    }
    return result;
}

static void hear_standing(struct limit_question *question)
{
    struct survey *survey = CONTAINER_OF(question, struct survey, question);
    int result = keep_standing(survey);

    survey->call->resume(survey->call, result == 0 ? read_the_rest(survey) : result);
}

int survey_read(struct call *call)
{
    struct survey *survey = call->survey;
    struct store_health health;

    visit_allowances(call, add_reading);
    if (survey->readings.failed)
        return error_no_memory(&call->error);
    if (survey->left_out)
        call_warn(call, "%zu more limits are not shown; ask about one key", survey->left_out);
    store_read_health(call->daemon->store, &health);
    if (!health.healthy)
        call_warn(call, "the store is failing, so these figures are this node's alone");
    survey->question = (struct limit_question){
        .mode = DECISION_PEEK, .count = 1, .checks = &survey->check, .done = hear_standing};
    return read_the_rest(survey);
}

static void add_counter(void *context, const struct allowance *allowance)
{
    struct survey *survey = context;

    buffer_append(&survey->counters,
                  (struct slice){(const char *)&allowance->name, sizeof allowance->name});
}

int survey_name_counters(struct call *call)
{
    visit_allowances(call, add_counter);
    return call->survey->counters.failed ? error_no_memory(&call->error) : 0;
}

void survey_put_reading(struct json_writer *reply, const struct reading *reading)
{
    const struct subject *subject = &reading->allowance.name.subject;
    const struct limit_standing *standing = &reading->standing;
    uint32_t size = reading->allowance.rule.size;

    json_open_object(reply, NULL);
    limits_put_allowance(reply, &reading->allowance);
    keys_put_id(reply, "key", subject->kind == SUBJECT_KEY ? (const void *)subject->id.data : NULL);
    json_put_number(reply, "used", size - MIN(standing->remaining, size));
    json_put_number(reply, "remaining", standing->remaining);
    json_put_number(reply, "more_in_s", (uint64_t)clock_ceil_s(standing->more_us));
    json_put_number(reply, "full_in_s", (uint64_t)clock_ceil_s(standing->full_us));
    json_close_object(reply);
}

void survey_put_caller(struct call *call)
{
    const struct survey *survey = call->survey;
    const struct plan *plan = survey_plan(call);
    char text[ADDRESS_TEXT_MAX];

    json_put_string(&call->reply, "address",
                    survey->has_address ? address_format(&survey->address, text) : NULL);
    keys_put_id(&call->reply, "key", survey->has_key ? &survey->key.hash : NULL);
    json_put_string(&call->reply, "account", call->account.name);
    json_put_string(&call->reply, "plan", plan ? plan->name.data : call->account.plan);
}
