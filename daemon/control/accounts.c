#include "control/accounts.h"

#include <stdio.h>
#include <stdlib.h>

#include "control/keys.h"

/* Keeps an exported line well within what an import reads. */
enum { EXPORTED_KEYS_MAX = 10000 };

static void copy_account(void *context, const struct account_record *record)
{
    struct account *account = context;

    snprintf(account->name, sizeof account->name, "%s", record->name);
    snprintf(account->plan, sizeof account->plan, "%s", record->plan);
}

int accounts_find(struct call *call, const char *name)
{
    return store_get_account(call->daemon->store, name, copy_account, &call->account, &call->error);
}

int accounts_describe_missing_plan(struct call *call, const char *name)
{
    const struct policy *policy = call->policy;
    const char **names = calloc(policy->plan_count + 1, sizeof *names);

    for (size_t i = 0; names && i < policy->plan_count; i++)
        names[i] = policy->plans[i].name.data;
    error_describe(&call->error, "the configuration has no plan \"%s\"", name);
    call_suggest(call, 0, name, names, names ? policy->plan_count : 0);
    free(names);
    return -ENOENT;
}

static void warn_of_missing_plan(struct call *call, const char *plan)
{
    if (policy_find_plan(call->policy, slice_of(plan)))
        return;
    accounts_describe_missing_plan(call, plan);
    call_warn(call, "this account gets 403 wherever a key is checked, since %s", call->error.text);
}

static void put_names(struct json_writer *reply, const struct account_record *account)
{
    json_put_string(reply, "account", account->name);
    json_put_string(reply, "plan", account->plan);
}

static void put_account(struct json_writer *reply, const struct account_record *account)
{
    put_names(reply, account);
    json_open_array(reply, "keys");
    for (size_t i = 0; i < account->key_count; i++)
        keys_put_hash(reply, NULL, &account->keys[i]);
    json_close_array(reply);
}

int accounts_set(struct call *call)
{
    const char *typed = call_argument(call, "plan");
    const struct plan *plan = policy_find_plan(call->policy, slice_of(typed));
    const struct account_record account = {.name = call_argument(call, "account"),
                                           .plan = plan ? plan->name.data : typed};
    int result = store_put_accounts(call->daemon->store, &account, 1, NULL, &call->error);

    if (result != 0)
        return result;
    put_names(&call->reply, &account);
    warn_of_missing_plan(call, account.plan);
    return 0;
}

static void put_shown_account(void *context, const struct account_record *account)
{
    struct call *call = context;

    copy_account(&call->account, account);
    put_account(&call->reply, account);
    json_put_number(&call->reply, "key_count", account->key_count);
}

int accounts_show(struct call *call)
{
    int result = store_get_account(call->daemon->store, call_argument(call, "account"),
                                   put_shown_account, call, &call->error);

    if (result == 0)
        warn_of_missing_plan(call, call->account.plan);
    return result;
}

static int put_page(struct call *call, account_visitor *put_row)
{
    struct store_page page;
    int result = call_page(call, &page);

    if (result != 0)
        return result;
    json_open_array(&call->reply, "accounts");
    result = store_list_accounts(call->daemon->store, &page, put_row, &call->reply, &call->error);
    json_close_array(&call->reply);
    json_put_string(&call->reply, "next", page.cursor);
    return result;
}

static void put_listed_account(void *reply, const struct account_record *account)
{
    json_open_object(reply, NULL);
    put_names(reply, account);
    json_put_number(reply, "key_count", account->key_count);
    json_close_object(reply);
}

int accounts_list(struct call *call)
{
    return put_page(call, put_listed_account);
}

static void put_exported_account(void *reply, const struct account_record *account)
{
    struct account_record part = *account;

    for (size_t left = account->key_count;; part.keys += part.key_count) {
        part.key_count = MIN(left, EXPORTED_KEYS_MAX);
        json_open_object(reply, NULL);
        put_account(reply, &part);
        json_close_object(reply);
        left -= part.key_count;
        if (left == 0)
            return;
    }
}

int accounts_export(struct call *call)
{
    return put_page(call, put_exported_account);
}

int accounts_remove(struct call *call)
{
    const char *name = call_argument(call, "account");

    json_put_string(&call->reply, "account", name);
    return store_remove_account(call->daemon->store, name, &call->error);
}
