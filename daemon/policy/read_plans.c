/* The "plans" section. */
#include <stdlib.h>

#include "base/text.h"
#include "policy/sections.h"

enum { HEADER_VALUE_MAX = 4096 };

#define LARGEST_EXACT_NUMBER (UINT64_C(1) << 53)

/* Headers that frame a message, describe one connection, or that Sluice writes itself. */
static bool is_reserved(struct slice name)
{
    static const char *const names[] = {
        "Connection",     "Content-Length",    "Expect",           "Host",
        "HTTP2-Settings", "Keep-Alive",        "Proxy-Connection", "TE",
        "Trailer",        "Transfer-Encoding", "Upgrade",          "Sluice-Account",
        "Sluice-Plan",    "X-Forwarded-For",   "X-Forwarded-Host", "X-Forwarded-Proto",
        "X-Request-Id",
    };
    char dashed[POLICY_NAME_MAX];

    /* Many servers read an underscore as a dash. */
    for (size_t i = 0; i < name.length; i++)
        dashed[i] = (char)(name.data[i] == '_' ? '-' : name.data[i]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_equal_fold((struct slice){dashed, name.length}, slice_of(names[i])))
            return true;
    return false;
}

static int note_header_name(struct reader *reader, struct slice name)
{
    struct policy *policy = reader->policy;

    for (size_t i = 0; i < policy->plan_header_name_count; i++)
        if (slice_equal_fold(policy->plan_header_names[i], name))
            return 0;
    if (policy->plan_header_name_count == POLICY_PLAN_HEADERS_MAX)
        return error_set(reader->error, EINVAL, "the plans name more than %d different headers",
                         POLICY_PLAN_HEADERS_MAX);
    ((struct slice *)policy->plan_header_names)[policy->plan_header_name_count++] = name;
    return 0;
}

/* A value may be a credential for the upstream, so a bad one is not quoted. */
static int read_header_value(struct reader *reader, const cJSON *value, struct slice *kept)
{
    static const struct field field = {
        .size = sizeof(uint64_t), .max = LARGEST_EXACT_NUMBER, .example = "\"3600\""};
    char digits[NUMBER_TEXT_MAX];
    uint64_t number = 0;

    if (cJSON_IsBool(value))
        return reader_keep(reader, slice_of(cJSON_IsTrue(value) ? "true" : "false"), kept);
    if (cJSON_IsNumber(value)) {
        int result = read_number(reader, value, &field, &number);

        return result < 0 ? result : reader_keep(reader, number_format(number, digits), kept);
    }
    if (!cJSON_IsString(value))
        return reader_refuse(reader, value, &field, "a string");

    struct slice text = slice_trim(slice_of(value->valuestring));
    if (!text_is_printable(text) || text.length > HEADER_VALUE_MAX)
        return error_set(reader->error, EINVAL,
                         "a header's value is one line of at most %d bytes, without control "
                         "characters; write it like %s",
                         HEADER_VALUE_MAX, field.example);
    return reader_keep(reader, text, kept);
}

static int read_header(struct reader *reader, const cJSON *value, UNUSED const struct field *field,
                       void *target)
{
    struct header *header = target;
    struct slice name = slice_trim(slice_of(value->string));

    if (!is_token(name) || name.length > POLICY_NAME_MAX)
        return error_set(reader->error, EINVAL,
                         "\"%.80s\" is not a header's name; write it like \"Max-Link-Life\"",
                         value->string);
    if (is_reserved(name))
        return error_set(reader->error, EINVAL,
                         "Sluice manages \"%.*s\" itself; use a name of your own, like "
                         "\"Max-Link-Life\"",
                         SLICE_PRINT(name));
    header->id = header_identify(name);

    int result = reader_keep(reader, name, &header->name);
    if (result == 0)
        result = note_header_name(reader, header->name);
    return result < 0 ? result : read_header_value(reader, value, &header->value);
}

static int read_headers(struct reader *reader, const cJSON *value, const struct field *field,
                        void *target)
{
    struct list list = {0};
    int result = read_map(reader, value, field, read_header, sizeof(struct header), &list);

    *(struct header_list *)target = (struct header_list){list.items, list.count};
    return result;
}

static const struct field plan_fields[] = {
    {"limits", read_limits, AT(struct plan, limits)},
    {"upstream_headers", read_headers, AT(struct plan, upstream_headers),
     "{ \"Max-Link-Life\": \"3600\" }", .max = POLICY_PLAN_HEADERS_MAX},
    {0},
};

static int read_plan(struct reader *reader, const cJSON *value, UNUSED const struct field *field,
                     void *target)
{
    static const struct field object = {.fields = plan_fields, .example = "{ \"limits\": { … } }"};
    struct plan *plan = target;
    struct slice name = slice_trim(slice_of(value->string));

    if (name.length == 0 || name.length > POLICY_NAME_MAX || !text_is_printable(name))
        return error_set(reader->error, EINVAL,
                         "a plan's name has 1 to %d bytes, and no control characters; write it "
                         "like \"pro\"",
                         POLICY_NAME_MAX);

    int result = reader_keep(reader, name, &plan->name);
    return result < 0 ? result : read_object(reader, value, &object, plan);
}

static int compare_plans(const void *a, const void *b)
{
    return policy_compare_names((*(const struct plan *const *)a)->name,
                                (*(const struct plan *const *)b)->name);
}

int read_plans(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    struct policy *policy = target;
    struct list list = {0};

    policy->plan_header_names =
        arena_allocate(reader->arena, POLICY_PLAN_HEADERS_MAX, sizeof(struct slice));
    if (!policy->plan_header_names)
        return error_no_memory(reader->error);

    int result = read_map(reader, value, field, read_plan, sizeof(struct plan), &list);
    if (result < 0)
        return result;
    policy->plans = list.items;
    policy->plan_count = list.count;

    const struct plan **sorted = arena_allocate(reader->arena, list.count, sizeof(void *));
    if (!sorted)
        return error_no_memory(reader->error);
    for (size_t i = 0; i < list.count; i++)
        sorted[i] = &policy->plans[i];
    qsort(sorted, list.count, sizeof(void *), compare_plans);
    policy->plans_by_name = sorted;
    policy->guest = policy_find_plan(policy, SLICE("guest"));
    return 0;
}

int read_plan_reference(struct reader *reader, const cJSON *value, const struct field *field,
                        void *target)
{
    const struct policy *policy = reader->policy;
    const struct plan **plan = target;
    const char *names[POLICY_PLANS_MAX];

    if (!cJSON_IsString(value))
        return reader_refuse(reader, value, field, "a plan's name");

    struct slice name = slice_trim(slice_of(value->valuestring));
    *plan = policy_find_plan(policy, name);
    if (*plan)
        return 0;
    for (size_t i = 0; i < policy->plan_count; i++)
        names[i] = policy->plans[i].name.data;
    return reader_refuse_name(reader, name, "a plan in this file", names, policy->plan_count);
}
