#include "control/keys.h"

#include <sodium.h>

#include "base/hash.h"

#define MADE_KEY_PREFIX "sluice_"

enum { KEY_ID_MIN_DIGITS = 8, MADE_KEY_BYTES = 24 };

const char *keys_format_hash(const struct key_hash *hash, char text[static HASH_TEXT_MAX])
{
    key_hash_format(hash, stpcpy(text, HASH_PREFIX));
    return text;
}

void keys_put_id(struct json_writer *reply, const char *name, const struct key_hash *hash)
{
    char hex[KEY_HASH_HEX_MAX] = "";

    if (hash)
        key_hash_format(hash, hex);
    hex[KEY_ID_DIGITS] = '\0';
    json_put_string(reply, name, hex);
}

void keys_put_hash(struct json_writer *reply, const char *name, const struct key_hash *hash)
{
    char text[HASH_TEXT_MAX];

    json_put_string(reply, name, keys_format_hash(hash, text));
}

static void put_key(struct json_writer *reply, const struct key_hash *hash)
{
    keys_put_id(reply, "id", hash);
    keys_put_hash(reply, "hash", hash);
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

int keys_add(struct call *call)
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

int keys_list(struct call *call)
{
    return store_get_account(call->daemon->store, call_argument(call, "account"), put_keys,
                             &call->reply, &call->error);
}

int keys_resolve(struct call *call, const char *text, struct key_hash *hash)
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

int keys_revoke(struct call *call)
{
    const struct key_policy *keys = &call->policy->keys;
    struct key_hash hash;
    int result = keys_resolve(call, call_argument(call, "key"), &hash);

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
