#include "control/api.h"

#include <stdio.h>

#include "base/text.h"
#include "control/access.h"
#include "control/accounts.h"
#include "control/explain.h"
#include "control/import.h"
#include "control/keys.h"
#include "control/limits.h"
#include "control/override.h"
#include "control/status.h"
#include "control/survey.h"
#include "control/usage.h"
#include "policy/route.h"

#define PAGING "cursor", "page_size"
#define TERMS "for", "reason"
#define SCOPES "plan", "account", "route", "kernel"
#define CALLERS "account", "key", "address"

/* clang-format off */
#define POOL(handler) {handler, true}
#define REACTOR(handler) {handler, false}
#define READS(...) LANE_READ, .steps = {__VA_ARGS__}
#define CHANGES(...) LANE_CHANGE, .steps = {__VA_ARGS__}
#define IMPORTS(...) LANE_IMPORT, .steps = {__VA_ARGS__}

static const struct api_endpoint endpoints[] = {
    {"GET", "/v1/status", READS(REACTOR(status_show))},
    {"POST", "/v1/reload", CHANGES(REACTOR(status_reload))},
    {"GET", "/v1/top", READS(REACTOR(status_top))},
    {"GET", "/v1/shadow", READS(REACTOR(status_shadow))},
    {"DELETE", "/v1/shadow", CHANGES(REACTOR(status_reset_shadow))},
    {"GET", "/v1/explain",
     READS(POOL(explain_begin), REACTOR(survey_identify), REACTOR(survey_look_up),
           REACTOR(explain_ask), REACTOR(explain_write)),
     .optional = {"address", "key", "method", "path", "host"}},

    {"GET", "/v1/accounts", READS(POOL(accounts_list)), .optional = {PAGING}},
    {"GET", "/v1/accounts/{account}", READS(POOL(accounts_show), REACTOR(limits_of_account))},
    {"PUT", "/v1/accounts/{account}", CHANGES(POOL(accounts_set)), {"plan"}},
    {"DELETE", "/v1/accounts/{account}", CHANGES(POOL(accounts_remove))},
    {"GET", "/v1/accounts/{account}/keys", READS(POOL(keys_list))},
    {"POST", "/v1/accounts/{account}/keys", CHANGES(POOL(keys_add)), .optional = {"key"}},
    {"POST", "/v1/revocations", CHANGES(POOL(keys_revoke)), {"key"}},

    {"GET", "/v1/limits", READS(REACTOR(limits_list)), .optional = {PAGING}},
    {"PUT", "/v1/limits/{limit}", CHANGES(POOL(override_set), REACTOR(override_apply)),
     .optional = {SCOPES, "rate", "burst", "for"}},
    {"DELETE", "/v1/limits/{limit}", CHANGES(POOL(override_reset), REACTOR(override_apply)),
     .optional = {SCOPES}},
    {"GET", "/v1/usage",
     READS(POOL(usage_begin), REACTOR(survey_identify), REACTOR(survey_look_up),
           REACTOR(survey_read), REACTOR(usage_write)),
     .optional = {CALLERS}},
    {"DELETE", "/v1/usage",
     CHANGES(POOL(usage_begin), REACTOR(survey_identify), REACTOR(survey_look_up),
             REACTOR(survey_name_counters), POOL(usage_reset)),
     .optional = {CALLERS}},

    {"GET", "/v1/bans", READS(POOL(access_list_bans)), .optional = {PAGING}},
    {"POST", "/v1/bans", CHANGES(POOL(access_add_ban)), {"prefix"}, {TERMS}},
    {"DELETE", "/v1/bans", CHANGES(POOL(access_remove_ban)), {"prefix"}},
    {"GET", "/v1/allows", READS(POOL(access_list_allows)), .optional = {PAGING}},
    {"POST", "/v1/allows", CHANGES(POOL(access_add_allow)), {"prefix"}, {TERMS}},
    {"DELETE", "/v1/allows", CHANGES(POOL(access_remove_allow)), {"prefix"}},

    {"GET", "/v1/export/accounts", READS(POOL(accounts_export)), .optional = {PAGING}},
    {"POST", "/v1/import/accounts", IMPORTS(POOL(import_accounts))},
    {"POST", "/v1/import/bans", IMPORTS(POOL(import_bans)), .optional = {TERMS}},
    {"GET", "/v1/import", READS(REACTOR(import_show_progress))},
};
/* clang-format on */

static bool is_placeholder(struct slice segment)
{
    return segment.length > 0 && segment.data[0] == '{';
}

static bool path_matches(struct slice pattern, struct slice path)
{
    while (pattern.length && path.length) {
        struct slice wanted = slice_cut(&pattern, '/');
        struct slice segment = slice_cut(&path, '/');

        if (!is_placeholder(wanted) && !slice_equal(wanted, segment))
            return false;
    }
    return pattern.length == 0 && path.length == 0;
}

static int find_endpoint(struct slice method, struct slice path, struct call *call,
                         const struct api_endpoint **endpoint)
{
    char methods[64] = "";

    for (size_t i = 0, used = 0; i < COUNT_OF(endpoints); i++) {
        if (!path_matches(slice_of(endpoints[i].path), path))
            continue;
        if (slice_equal(method, slice_of(endpoints[i].method))) {
            *endpoint = &endpoints[i];
            return 0;
        }
        used += (size_t)snprintf(methods + used, sizeof methods - used, "%s%s", used ? ", " : "",
                                 endpoints[i].method);
    }
    if (methods[0])
        return error_set(&call->error, ENOTSUP, "%.*s takes only %s", SLICE_PRINT(path), methods);
    return error_set(&call->error, ENOENT, "the control API has no %.*s; try /v1/status",
                     SLICE_PRINT(path));
}

static int add_argument(struct call *call, const char *name, struct slice value)
{
    CLEANUP(buffer_free) struct buffer copy = {0};

    value = slice_trim(value);
    if (call_argument(call, name))
        return error_set(&call->error, EINVAL, "\"%s\" is given twice", name);
    if (value.length == 0)
        return error_set(&call->error, EINVAL, "\"%s\" is empty", name);
    if (!text_is_utf8(value) || memchr(value.data, '\0', value.length))
        return error_set(&call->error, EINVAL, "\"%s\" is not UTF-8 text", name);
    buffer_append(&copy, value);
    if (!cJSON_AddStringToObject(call->arguments, name, buffer_string(&copy)))
        return error_no_memory(&call->error);
    return 0;
}

/* A "+" is a space in a query, and itself in a path. */
static int add_encoded_argument(struct call *call, const char *name, struct slice value,
                                bool in_path)
{
    CLEANUP(buffer_free) struct buffer escaped = {0};

    for (size_t i = 0; i < value.length; i++)
        buffer_append(&escaped, in_path && value.data[i] == '+'
                                    ? SLICE("%2B")
                                    : (struct slice){value.data + i, 1});

    CLEANUP(buffer_free) struct buffer decoded = {0};
    char *room = buffer_reserve(&decoded, escaped.length);

    if (!room || escaped.failed)
        return error_no_memory(&call->error);
    return add_argument(call, name, query_decode(buffer_slice(&escaped), room));
}

static int read_path(struct slice pattern, struct slice path, struct call *call)
{
    while (pattern.length) {
        struct slice wanted = slice_cut(&pattern, '/');
        struct slice segment = slice_cut(&path, '/');
        char name[16];

        if (is_placeholder(wanted) &&
            slice_to_string((struct slice){wanted.data + 1, wanted.length - 2}, name, sizeof name))
            return add_encoded_argument(call, name, segment, true);
    }
    return 0;
}

/* A misspelt argument must not be passed over: a ban without its `for` would never end. */
static int find_argument(const struct api_endpoint *endpoint, struct slice typed, struct call *call,
                         const char **name)
{
    const char *names[COUNT_OF(endpoint->required) + COUNT_OF(endpoint->optional)];
    size_t count = 0;
    char shown[64];

    for (size_t i = 0; i < COUNT_OF(endpoint->required) && endpoint->required[i]; i++)
        names[count++] = endpoint->required[i];
    for (size_t i = 0; i < COUNT_OF(endpoint->optional) && endpoint->optional[i]; i++)
        names[count++] = endpoint->optional[i];
    for (size_t i = 0; i < count; i++) {
        *name = names[i];
        if (slice_equal_fold(typed, slice_of(*name)))
            return 0;
    }
    snprintf(shown, sizeof shown, "%.*s", SLICE_PRINT(typed));
    error_describe(&call->error, "%s %s has no argument \"%s\"", endpoint->method, endpoint->path,
                   shown);
    return call_suggest(call, -EINVAL, shown, names, count);
}

static int read_query(const struct api_endpoint *endpoint, struct slice query, struct call *call)
{
    int result = 0;

    while (result == 0 && query.length) {
        struct slice value = slice_cut(&query, '&');
        const char *name = "";

        result = find_argument(endpoint, slice_cut(&value, '='), call, &name);
        if (result == 0)
            result = add_encoded_argument(call, name, value, false);
    }
    return result;
}

static int read_member(const struct api_endpoint *endpoint, const cJSON *member, struct call *call)
{
    const char *name = "";
    char number[32];
    int result = find_argument(endpoint, slice_of(member->string), call, &name);

    if (result != 0 || cJSON_IsNull(member) || cJSON_IsFalse(member))
        return result;
    if (cJSON_IsString(member))
        return add_argument(call, name, slice_of(member->valuestring));
    if (cJSON_IsTrue(member))
        return add_argument(call, name, SLICE("true"));
    if (!cJSON_IsNumber(member))
        return error_set(&call->error, EINVAL, "\"%s\" must be a string or a number", name);
    snprintf(number, sizeof number, "%.17g", member->valuedouble);
    return add_argument(call, name, slice_of(number));
}

static int read_body(const struct api_endpoint *endpoint, struct slice body, struct call *call)
{
    CLEANUP(json_free) cJSON *object = NULL;

    if (endpoint->lane == LANE_IMPORT) {
        call->upload = body;
        return 0;
    }
    if (body.length == 0)
        return 0;
    if (body.length > API_ARGUMENTS_MAX_BYTES)
        return error_set(&call->error, EFBIG, "the body is larger than %d KiB",
                         API_ARGUMENTS_MAX_BYTES >> 10);

    int result = json_parse(body, &object, &call->error);
    if (result != 0)
        return error_locate(&call->error, result, "the body");
    if (!cJSON_IsObject(object))
        return error_set(&call->error, EINVAL, "the body must be a JSON object");
    for (const cJSON *member = object->child; member && result == 0; member = member->next)
        result = read_member(endpoint, member, call);
    return result;
}

static int check_required(const struct api_endpoint *endpoint, struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(endpoint->required) && endpoint->required[i]; i++)
        if (!call_argument(call, endpoint->required[i]))
            return error_set(&call->error, EINVAL, "\"%s\" is missing", endpoint->required[i]);
    return 0;
}

int api_read_request(const struct service_call *request, struct call *call,
                     const struct api_endpoint **endpoint)
{
    struct slice query = request->target;
    struct slice path = slice_cut(&query, '?');
    int result = find_endpoint(request->method, path, call, endpoint);

    if (result == 0)
        result = read_path(slice_of((*endpoint)->path), path, call);
    if (result == 0)
        result = read_query(*endpoint, query, call);
    if (result == 0)
        result = read_body(*endpoint, buffer_slice(&request->body), call);
    return result == 0 ? check_required(*endpoint, call) : result;
}

void api_free_call(struct call *call)
{
    buffer_free(&call->reply.text);
    buffer_free(&call->warnings.text);
    survey_free(call->survey);
    cJSON_Delete(call->arguments);
    policy_release(call->policy);
}
