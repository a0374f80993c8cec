#include "control/usage.h"

#include <stdio.h>

#include "control/survey.h"

static void keep_account(void *context, const struct account_record *account)
{
    struct call *call = context;

    snprintf(call->account.plan, sizeof call->account.plan, "%s", account->plan);
    buffer_append(
        &call->survey->account_keys,
        (struct slice){(const char *)account->keys, account->key_count * sizeof *account->keys});
}

int usage_begin(struct call *call)
{
    const char *name = call_argument(call, "account");
    int result = survey_create(call);

    if (cJSON_GetArraySize(call->arguments) != 1)
        return error_set(&call->error, EINVAL, "give exactly one of account, key, address");
    if (result != 0 || !name)
        return result;
    snprintf(call->account.name, sizeof call->account.name, "%s", name);
    result = store_get_account(call->daemon->store, name, keep_account, call, &call->error);
    if (result == -ENOENT && call->policy->keys.has_lookup) {
        call_warn(call, "the store has no such account, so this covers the per-account limits of "
                        "every plan; for its keys' limits, name a key");
        return 0;
    }
    return call->survey->account_keys.failed ? error_no_memory(&call->error) : result;
}

static int check_key(struct call *call)
{
    const struct survey *survey = call->survey;

    if (!survey->has_key || survey->key.status == KEY_KNOWN || survey_plan(call))
        return 0;
    if (survey->key.status == KEY_UNCHECKED)
        return error_set(&call->error, EIO, "the key cannot be checked now; see status");
    return error_set(&call->error, ENOENT, "%s",
                     survey->key.status == KEY_REVOKED ? "this key is revoked"
                                                       : "no account has this key");
}

int usage_write(struct call *call)
{
    survey_put_caller(call);
    json_open_array(&call->reply, "limits");
    for (size_t i = 0; i < call->survey->read_count; i++)
        survey_put_reading(&call->reply, survey_reading(call->survey, i));
    json_close_array(&call->reply);
    return check_key(call);
}

int usage_reset(struct call *call)
{
    struct survey *survey = call->survey;
    struct buffer *counters = &survey->counters;
    const struct counter_name refusals = allowance_escalation_counter(&survey->client);
    int result = check_key(call);

    survey_put_caller(call);
    json_put_number(&call->reply, "limits", counters->length / sizeof refusals);
    if (survey->has_address)
        buffer_append(counters, (struct slice){(const char *)&refusals, sizeof refusals});
    if (result != 0 || counters->length == 0)
        return result;
    return store_reset_counters(call->daemon->store, (const void *)counters->data,
                                counters->length / sizeof refusals, &call->error);
}
