/* What the store accepts, and the failures that read the same on every backend. */
#include "base/text.h"
#include "store/front.h"

#define PAGE_SIZE_DEFAULT 1000
#define PAGE_SIZE_MAX 100000

/* Names go into headers, which would lose spaces at either end. */
static int validate_name(const char *what, struct slice name, size_t size, struct error *error)
{
    if (!name.length)
        return error_set(error, EINVAL, "%s is empty", what);
    if (name.length >= size)
        return error_set(error, EINVAL, "%s is %zu bytes long, and the most is %zu", what,
                         name.length, size - 1);
    if (!text_is_printable(name))
        return error_set(error, EINVAL, "%s must be UTF-8 text without control characters", what);
    if (slice_trim(name).length != name.length)
        return error_set(error, EINVAL, "%s \"%.*s\" starts or ends with a space", what,
                         SLICE_PRINT(name));
    return 0;
}

int store_validate_account(const struct account_record *account, struct error *error)
{
    int result =
        validate_name("the account's name", slice_of(account->name), ACCOUNT_NAME_SIZE, error);

    if (result == 0 && account->plan)
        result = validate_name("the plan's name", slice_of(account->plan), PLAN_NAME_SIZE, error);
    return result;
}

int store_validate_access(const struct access_entry *entry, struct error *error)
{
    struct prefix cut = prefix_of(&entry->prefix.address, MIN(entry->prefix.bits, 128));
    size_t reason_length = strlen(entry->reason);

    if (entry->list != ACCESS_BAN && entry->list != ACCESS_ALLOW)
        return error_set(error, EINVAL, "an entry must be a ban or an allow");
    if (memcmp(&cut, &entry->prefix, sizeof cut) != 0)
        return error_set(error, EINVAL, "a prefix has bits set past its length");
    if (entry->until_us <= 0 || entry->since_us < 0 || entry->since_us > STORE_FOREVER / 2)
        return error_set(error, EINVAL, "a ban or allow needs a start and an end");
    if (reason_length >= REASON_SIZE)
        return error_set(error, EINVAL, "the reason is %zu bytes long, and the most is %d",
                         reason_length, REASON_SIZE - 1);
    return 0;
}

int store_validate_identity(const struct override *override, struct error *error)
{
    int result = validate_name("the limit's name", override->limit, LIMIT_NAME_SIZE, error);

    if (result < 0)
        return result;
    switch (override->scope) {
    case OVERRIDE_PLAN:
        return validate_name("the plan's name", override->target, PLAN_NAME_SIZE, error);
    case OVERRIDE_ACCOUNT:
        return validate_name("the account's name", override->target, ACCOUNT_NAME_SIZE, error);
    case OVERRIDE_ROUTE:
        return validate_name("the route's name", override->target, OVERRIDE_TARGET_SIZE, error);
    case OVERRIDE_KERNEL:
        if (!override->target.length)
            return 0;
    }
    return error_set(error, EINVAL, "an override is for a plan, an account, a route or the kernel");
}

int store_validate_override(const struct override *override, struct error *error)
{
    const struct override_values *values = &override->values;
    struct rate rate = values->rate;
    bool has_period = rate.period_s == RATE_MONTH || rate.period_s - 1 < RATE_PERIOD_MAX_S;

    if (!rate.count && !values->burst)
        return error_set(error, EINVAL, "an override needs a rate, a burst or both");
    if (rate.count > RATE_COUNT_MAX || values->burst > RATE_COUNT_MAX ||
        (rate.count && !has_period))
        return error_set(error, EINVAL, "an override's rate or burst is out of range");
    if (values->until_us <= 0)
        return error_set(error, EINVAL, "an override needs an end");
    return store_validate_identity(override, error);
}

size_t store_bound_page(struct store_page *page)
{
    page->page_size = page->page_size ? MIN(page->page_size, PAGE_SIZE_MAX) : PAGE_SIZE_DEFAULT;
    return page->page_size;
}

int store_no_such_account(const char *name, struct error *error)
{
    return error_set(error, ENOENT, "there is no account \"%.128s\"", name);
}

int store_key_is_taken(const struct key_hash *hash, const char *owner, struct error *error)
{
    char hex[KEY_HASH_HEX_MAX];

    return error_set(error, EEXIST, "the key %.12s belongs to the account \"%s\"",
                     key_hash_format(hash, hex), owner);
}

int store_key_matches(const struct key_range *range, size_t matches, struct error *error)
{
    if (matches == 0)
        return error_set(error, ENOENT, "there is no key %.*s", SLICE_PRINT(range->hex));
    if (matches > 1)
        return error_set(error, EEXIST, "several keys start with %.*s; give more digits",
                         SLICE_PRINT(range->hex));
    return 0;
}

int store_bad_cursor(struct error *error)
{
    return error_set(error, EINVAL, "that cursor is not from this list; start again without one");
}
