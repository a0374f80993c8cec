#include "store/redis/rule_text.h"

#include <inttypes.h>

void rule_append_access_name(struct buffer *text, enum access_list list,
                             const struct prefix *prefix)
{
    char printed[ADDRESS_TEXT_MAX];

    buffer_printf(text, "%s %s", list == ACCESS_BAN ? "ban" : "allow",
                  prefix_format(prefix, printed));
}

void rule_append_access_value(struct buffer *text, const struct access_entry *entry)
{
    buffer_printf(text, "%" PRId64 " %" PRId64 " %" PRIu32 " %s", MAX(entry->since_us, 0),
                  entry->until_us, entry->strikes, entry->reason);
}

void rule_append_override_name(struct buffer *text, const struct override *override)
{
    char identity[OVERRIDE_IDENTITY_MAX];

    buffer_append(text, SLICE("override "));
    buffer_append(text, override_identity(override, identity));
}

void rule_append_override_value(struct buffer *text, const struct override *override)
{
    const struct override_values *values = &override->values;

    buffer_printf(text, "%" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRId64 " %.*s\n%.*s",
                  values->rate.count, values->rate.period_s, values->burst, values->until_us,
                  SLICE_PRINT(override->target), SLICE_PRINT(override->limit));
}

static bool read_count(struct slice *text, uint32_t *count)
{
    uint64_t number = 0;
    bool valid = slice_to_number(slice_cut(text, ' '), UINT32_MAX, &number);

    *count = (uint32_t)number;
    return valid;
}

static bool read_time(struct slice *text, int64_t *time_us)
{
    uint64_t number = 0;
    bool valid = slice_to_number(slice_cut(text, ' '), INT64_MAX, &number);

    *time_us = (int64_t)number;
    return valid;
}

bool rule_read_access(struct slice name, struct slice value, struct access_entry *entry)
{
    struct error error;

    *entry = (struct access_entry){.list = ACCESS_BAN, .reason = ""};
    if (slice_skip_fold(&name, SLICE("allow ")))
        entry->list = ACCESS_ALLOW;
    else if (!slice_skip_fold(&name, SLICE("ban ")))
        return false;
    if (prefix_parse(name, &entry->prefix, &error) < 0)
        return false;
    if (value.length == 0)
        return true;
    if (!read_time(&value, &entry->since_us) || !read_time(&value, &entry->until_us) ||
        !read_count(&value, &entry->strikes))
        return false;
    entry->reason = value.length ? value.data : "";
    return store_validate_access(entry, &error) == 0;
}

bool rule_read_override(struct slice name, struct slice value, struct override *override)
{
    struct override_values *values = &override->values;
    struct error error;

    if (!slice_skip_fold(&name, SLICE("override ")) || name.length == 0 || name.data[0] < '0' ||
        name.data[0] > '0' + OVERRIDE_KERNEL)
        return false;
    *override = (struct override){.scope = (enum override_scope)(name.data[0] - '0')};

    bool removed = value.length == 0;

    if (removed)
        value = slice_after(name, 1);
    else if (!read_count(&value, &values->rate.count) ||
             !read_count(&value, &values->rate.period_s) || !read_count(&value, &values->burst) ||
             !read_time(&value, &values->until_us))
        return false;
    override->target = slice_cut(&value, '\n');
    override->limit = value;
    if (removed)
        return override->target.length < OVERRIDE_TARGET_SIZE && value.length > 0 &&
               value.length < LIMIT_NAME_SIZE;
    return store_validate_override(override, &error) == 0;
}
