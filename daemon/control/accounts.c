#include "control/accounts.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"

#define MADE_KEY_PREFIX "sluice_"

enum { KEY_ID_MIN_DIGITS = 8, MADE_KEY_BYTES = 24 };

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

/* Leaves `call->account` empty if the store lacks the key. */
static int find_by_key(struct call *call, const struct key_hash *hash)
{
    char hex[KEY_HASH_HEX_MAX];
    struct key_hash found;
    int result = store_find_key(call->daemon->store, slice_of(key_hash_format(hash, hex)), &found,
                                &call->account, &call->error);

    return result == -ENOENT ? 0 : result;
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

const char *accounts_format_hash(const struct key_hash *hash, char text[static HASH_TEXT_MAX])
{
    key_hash_format(hash, stpcpy(text, HASH_PREFIX));
    return text;
}

void accounts_put_key_id(struct json_writer *reply, const char *name, const struct key_hash *hash)
{
    char hex[KEY_HASH_HEX_MAX] = "";

    if (hash)
        key_hash_format(hash, hex);
    hex[KEY_ID_DIGITS] = '\0';
    json_put_string(reply, name, hex);
}

static void put_hash(struct json_writer *reply, const char *name, const struct key_hash *hash)
{
    char text[HASH_TEXT_MAX];

    json_put_string(reply, name, accounts_format_hash(hash, text));
}

static void put_key(struct json_writer *reply, const struct key_hash *hash)
{
    accounts_put_key_id(reply, "id", hash);
    put_hash(reply, "hash", hash);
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
        put_hash(reply, NULL, &account->keys[i]);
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

int accounts_add_key(struct call *call)
{
    char made[sizeof MADE_KEY_PREFIX + 2 * MADE_KEY_BYTES] = MADE_KEY_PREFIX;
    const char *key = call_argument(call, "key");
    struct key_hash hash;
    struct store_progress progress = {0};
    const struct account_record account = {
        .name = call_argument(call, "account"), .keys = &hash, .key_count = 1};

    if (!key) {
        uint8_t secret[MADE_KEY_BYTES];

        random_fill(secret, sizeof secret);
        sodium_bin2hex(made + strlen(made), 2 * sizeof secret + 1, secret, sizeof secret);
    }
    int result = key_hash_parse(slice_of(key ? key : made), &hash, &call->error);
    if (result == 0)
        result = store_put_accounts(call->daemon->store, &account, 1, &progress, &call->error);
    if (result != 0)
        return result;
    if (progress.revived_keys)
        call_warn(call, "this key had been revoked, and now works again");
    json_put_string(&call->reply, "account", account.name);
    put_key(&call->reply, &hash);
    json_put_string(&call->reply, "key", key ? NULL : made);
    return 0;
}

static void put_keys(void *reply, const struct account_record *account)
{
    json_put_string(reply, "account", account->name);
    json_open_array(reply, "keys");
    for (size_t i = 0; i < account->key_count; i++) {
        json_open_object(reply, NULL);
        put_key(reply, &account->keys[i]);
        json_close_object(reply);
    }
    json_close_array(reply);
}

int accounts_list_keys(struct call *call)
{
    return store_get_account(call->daemon->store, call_argument(call, "account"), put_keys,
                             &call->reply, &call->error);
}

int accounts_resolve_key(struct call *call, const char *text, struct key_hash *hash)
{
    struct slice digits = slice_of(text);
    bool is_hash = slice_skip_fold(&digits, SLICE(HASH_PREFIX));
    bool may_be_id = digits.length >= KEY_ID_MIN_DIGITS && digits.length < KEY_HASH_HEX_MAX &&
                     strspn(digits.data, "0123456789abcdefABCDEF") == digits.length;
    int result = key_hash_parse(slice_of(text), hash, &call->error);
    bool is_key = result == 0;

    if (is_key)
        result = find_by_key(call, hash);
    if (!may_be_id || (is_key && (result != 0 || is_hash || call->account.name[0])))
        return result;

    struct key_hash found;
    result = store_find_key(call->daemon->store, digits, &found, &call->account, &call->error);
    if (result == 0)
        *hash = found;
    return result == -ENOENT && is_key && digits.length != KEY_ID_DIGITS ? 0 : result;
}

int accounts_revoke_key(struct call *call)
{
    const struct key_policy *keys = &call->policy->keys;
    struct key_hash hash;
    int result = accounts_resolve_key(call, call_argument(call, "key"), &hash);

    if (result != 0)
        return result;
    if (!call->account.name[0]) {
        /* Only a shortener that owns its keys can have one that works and is not in the store. */
        if (!keys->has_lookup && !keys->unknown)
            return error_set(&call->error, ENOENT, "no account has this key");
        call_warn(call, "the store never had this key, so check it for typing mistakes");
    }
    json_put_string(&call->reply, "account", call->account.name);
    put_key(&call->reply, &hash);
    return store_revoke_key(call->daemon->store, &hash, &call->error);
}
