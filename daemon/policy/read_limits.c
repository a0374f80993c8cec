/* The "limits" of a plan or a route. */
#include <ctype.h>

#include "base/text.h"
#include "policy/sections.h"

enum { STATUSES_MAX = 500, CODE_MAX = 64, MESSAGE_MAX = 512 };

/* With its kind counted from 0, as a keyword is. */
struct limit_draft {
    struct limit limit;
    unsigned kind;
};

bool is_token(struct slice text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!isalnum((uint8_t)text.data[i]) &&
            (!text.data[i] || !strchr("!#$%&'*+-.^_`|~", text.data[i])))
            return false;
    return text.length > 0;
}

static int read_per(struct reader *reader, const cJSON *value, const struct field *field,
                    void *target)
{
    struct limit *limit = target;
    struct slice text = {0};
    int result = read_text(reader, value, field, &text);

    if (result < 0)
        return result;
    if (!slice_equal_fold(slice_trim(slice_cut(&text, ':')), SLICE("header")))
        return read_keyword(reader, value, field, &limit->per);
    limit->per = PER_HEADER;
    limit->header = slice_trim(text);
    if (!is_token(limit->header) || limit->header.length > POLICY_NAME_MAX)
        return error_set(reader->error, EINVAL,
                         "\"%.80s\" does not name a header; write it like \"header:X-Tenant\"",
                         value->valuestring);
    return 0;
}

static int read_code(struct reader *reader, const cJSON *value, const struct field *field,
                     void *target)
{
    const struct slice *code = target;
    int result = read_text(reader, value, field, target);

    if (result == 0 && !text_is_printable(*code))
        return reader_refuse(reader, value, field, "a code on one line");
    return result;
}

static int read_message(struct reader *reader, const cJSON *value, const struct field *field,
                        void *target)
{
    struct slice *message = target;
    int result = read_text(reader, value, field, message);

    for (char *open = result ? NULL : strchr(message->data, '{'); open;
         open = strchr(open + 1, '{')) {
        struct slice word = {open + 1, 0};

        while (isalpha((uint8_t)word.data[word.length]) || word.data[word.length] == '_')
            word.length++;
        if (word.length == 0 || word.data[word.length] != '}')
            continue;
        if (!slice_equal_fold(word, SLICE("limit")) && !slice_equal_fold(word, SLICE("wait")))
            reader_warn(reader,
                        "{%.*s} is sent as it stands; only {limit} and {wait} are filled in",
                        SLICE_PRINT(word));
        else
            for (size_t i = 1; i <= word.length; i++)
                open[i] = ascii_lower(open[i]);
    }
    return result;
}

static int read_status(struct reader *reader, const cJSON *value, const struct field *field,
                       void *target)
{
    const struct field status = {
        .size = sizeof(uint16_t), .min = 100, .max = 599, .example = field->example};

    return read_number(reader, value, &status, target);
}

static int read_statuses(struct reader *reader, const cJSON *value, const struct field *field,
                         void *target)
{
    struct limit *limit = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_status, sizeof(uint16_t), &list);

    limit->count_status = list.items;
    limit->count_status_count = list.count;
    return result;
}

#define DRAFT(member) AT(struct limit_draft, member)

static const struct field limit_fields[] = {
    {"per", read_per, .example = "\"address\"", .required = true,
     WORDS("address", "key", "account", "header:NAME", "all")},
    {"kind", read_keyword, DRAFT(kind), "\"rolling\"", .required = true,
     WORDS("bucket", "fixed", "rolling")},
    {"rate", read_rate, DRAFT(limit.rule.rate), "\"10/min\"", .required = true, .max = RATE_MONTH},
    {"burst", read_number, DRAFT(limit.rule.size), "20", .min = 1, .max = RATE_COUNT_MAX},
    {"code", read_code, DRAFT(limit.code), "\"daily_quota_exceeded\"", .max = CODE_MAX},
    {"message", read_message, DRAFT(limit.message), "\"Try again in {wait} seconds.\"",
     .max = MESSAGE_MAX},
    {"shadow", read_boolean, DRAFT(limit.shadow), "true"},
    {"count_refused", read_boolean, DRAFT(limit.count_refused), "true"},
    {"count_status", read_statuses, .example = "[404]", .min = 1, .max = STATUSES_MAX},
    {0},
};

/* Names stand between quotes in the RateLimit header and in Redis keys, where braces mean
 * something. "@" is kept for the names of our own counters. */
static bool is_limit_name(struct slice name)
{
    for (size_t i = 0; i < name.length; i++)
        if (name.data[i] < ' ' || name.data[i] > '~' || strchr("\"\\{}@", name.data[i]))
            return false;
    return name.length > 0 && name.length <= POLICY_NAME_MAX;
}

static int name_quota_header(struct reader *reader, const char *start, struct slice name,
                             struct slice *header)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    char previous = '-';

    buffer_append(&text, slice_of(start));
    for (size_t i = 0; i < name.length; i++) {
        int next = is_token((struct slice){name.data + i, 1}) ? (uint8_t)name.data[i] : '-';

        previous = (char)(previous == '-' ? toupper(next) : next);
        buffer_append(&text, (struct slice){&previous, 1});
    }
    return reader_keep_buffer(reader, &text, header);
}

static int name_limit(struct reader *reader, struct slice name, struct limit *limit)
{
    if (!is_limit_name(name))
        return error_set(reader->error, EINVAL,
                         "a limit's name has 1 to %d ASCII characters, and none of \" \\ { } @; "
                         "write it like \"create\"",
                         POLICY_NAME_MAX);

    int result = reader_keep(reader, name, &limit->name);
    if (result == 0)
        result = name_quota_header(reader, "RateLimit-Limit-", name, &limit->quota_limit_header);
    if (result == 0)
        result =
            name_quota_header(reader, "RateLimit-Remaining-", name, &limit->quota_remaining_header);
    return result;
}

static int check_limit(struct reader *reader, const struct limit *limit)
{
    const struct limit_rule *rule = &limit->rule;

    if (rule->kind != LIMIT_BUCKET && !limit->burst_is_default) {
        reader_enter(reader, "burst");
        return error_set(reader->error, EINVAL,
                         "only a bucket has a burst; remove it, or write \"kind\": \"bucket\"");
    }
    if (rule->kind != LIMIT_FIXED && rule->rate.period_s == RATE_MONTH) {
        reader_enter(reader, "rate");
        return error_set(reader->error, EINVAL,
                         "only a fixed window follows the calendar month; write \"%u/30d\", or "
                         "\"kind\": \"fixed\"",
                         rule->rate.count);
    }
    if (limit->count_refused && limit->count_status_count)
        reader_warn(reader, "count_refused does nothing beside count_status, since a refused "
                            "request gets no status from the upstream");
    return 0;
}

static int read_limit(struct reader *reader, const cJSON *value, UNUSED const struct field *field,
                      void *target)
{
    static const struct field object = {
        .fields = limit_fields,
        .example = "{ \"per\": \"address\", \"kind\": \"rolling\", \"rate\": \"10/min\" }"};
    struct limit_draft draft = {0};
    struct limit *limit = target;

    int result = read_object(reader, value, &object, &draft);
    if (result < 0)
        return result;
    *limit = draft.limit;
    limit->rule.kind = (enum limit_kind)(LIMIT_BUCKET + draft.kind);
    limit->burst_is_default = limit->rule.size == 0;
    if (limit->burst_is_default)
        limit->rule.size = limit->rule.rate.count;
    result = name_limit(reader, slice_trim(slice_of(value->string)), limit);
    return result < 0 ? result : check_limit(reader, limit);
}

int read_limits(struct reader *reader, const cJSON *value, UNUSED const struct field *field,
                void *target)
{
    static const struct field limits = {
        .max = POLICY_LIMITS_MAX,
        .example = "{ \"create\": { \"per\": \"address\", \"kind\": \"rolling\", \"rate\": "
                   "\"10/min\" } }"};
    struct list list = {0};

    if (cJSON_IsString(value_member(value, "rate")))
        return error_set(reader->error, EINVAL, "each limit needs a name; write it like %s",
                         limits.example);

    int result = read_map(reader, value, &limits, read_limit, sizeof(struct limit), &list);
    *(struct limit_list *)target = (struct limit_list){list.items, list.count};
    return result;
}
