/* The "routes" section. */
#include <stdlib.h>

#include "base/key_hash.h"
#include "base/text.h"
#include "policy/pattern.h"
#include "policy/sections.h"

enum { MATCHES_MAX = 1000, HOST_MAX = 255, LABEL_START_BYTES = 100 };

struct route_draft {
    struct route route;
    struct list matches;
    struct slice host;
    struct list query;
    bool names_plans;
};

static int read_matches(struct reader *reader, const cJSON *value, const struct field *field,
                        void *target)
{
    return read_list(reader, value, field, read_match, sizeof(struct match), target);
}

static int read_host(struct reader *reader, const cJSON *value, const struct field *field,
                     void *target)
{
    struct slice *host = target;
    int result = read_text(reader, value, field, host);

    if (result == 0 && (!host_read(*host, host) || host->length == 0))
        return reader_refuse(reader, value, field, "one host's name, in ASCII");
    return result;
}

static int read_parameter(struct reader *reader, const cJSON *value, const struct field *field,
                          void *target)
{
    struct parameter *parameter = target;
    struct slice name = slice_trim(slice_of(value->string));
    struct slice text = slice_trim(slice_of(cJSON_GetStringValue(value)));

    if (!cJSON_IsString(value))
        return reader_refuse(reader, value, field, "a string");
    if (name.length == 0 || MAX(name.length, text.length) > ROUTE_QUERY_BYTES_MAX)
        return error_set(reader->error, EINVAL,
                         "a parameter needs a name, and its name and value have at most %d bytes",
                         ROUTE_QUERY_BYTES_MAX);

    int result = reader_keep(reader, name, &parameter->name);
    return result < 0 ? result : reader_keep(reader, text, &parameter->value);
}

static int compare_parameters(const void *a, const void *b)
{
    return policy_compare_names(((const struct parameter *)a)->name,
                                ((const struct parameter *)b)->name);
}

static int read_query(struct reader *reader, const cJSON *value, const struct field *field,
                      void *target)
{
    struct list *query = target;
    int result = read_map(reader, value, field, read_parameter, sizeof(struct parameter), query);

    /* So that the order in which they are written does not change the route's label. */
    if (result == 0)
        qsort(query->items, query->count, sizeof(struct parameter), compare_parameters);
    return result;
}

static int refuse_without_auth(struct reader *reader)
{
    return error_set(reader->error, EINVAL,
                     "this route asks for no key, so its callers have no plan; add \"auth\": "
                     "\"required\" or \"optional\"");
}

static int read_admitted(struct reader *reader, const cJSON *value, const struct field *field,
                         void *target)
{
    struct route_draft *draft = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_plan_reference, sizeof(void *), &list);

    draft->route.plans = list.items;
    draft->route.plan_count = list.count;
    draft->names_plans = true;
    return result == 0 && draft->route.auth == AUTH_NONE ? refuse_without_auth(reader) : result;
}

static int check_charged_name(struct reader *reader, const struct route *route, struct slice name)
{
    const char *names[4 * POLICY_LIMITS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < reader->policy->plan_count; i++) {
        struct limit_list limits = reader->policy->plans[i].limits;

        for (size_t j = 0; j < limits.count; j++) {
            size_t at = 0;

            if (slice_equal_fold(limits.items[j].name, name))
                return 0;
            while (at < count && strcmp(names[at], limits.items[j].name.data) != 0)
                at++;
            if (at == count && count < COUNT_OF(names))
                names[count++] = limits.items[j].name.data;
        }
    }
    for (size_t i = 0; i < route->limits.count; i++)
        if (slice_equal_fold(route->limits.items[i].name, name))
            return error_set(reader->error, EINVAL,
                             "\"%s\" is the route's own limit, which is always charged; list only "
                             "the plans' limits here",
                             name.data);
    return reader_refuse_name(reader, name, "a limit of any plan", names, count);
}

static int read_charge(struct reader *reader, const cJSON *value, const struct field *field,
                       void *target)
{
    struct route *route = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_text, sizeof(struct slice), &list);

    route->charges_all = false;
    route->charge = list.items;
    route->charge_count = list.count;
    if (result == 0 && list.count && route->auth == AUTH_NONE)
        return refuse_without_auth(reader);
    for (size_t i = 0; result == 0 && i < list.count; i++)
        result = check_charged_name(reader, route, route->charge[i]);
    return result;
}

#define DRAFT(member) AT(struct route_draft, member)

static const struct field route_fields[] = {
    {"match", read_matches, DRAFT(matches), "\"POST /v1/links\"", .required = true, .min = 1,
     .max = MATCHES_MAX},
    {"host", read_host, DRAFT(host), "\"api.example.com\"", .max = HOST_MAX},
    {"query", read_query, DRAFT(query), "{ \"action\": \"shorturl\" }", .max = ROUTE_QUERY_MAX},
    {"upstream", read_upstream, DRAFT(route.upstream)},
    {"auth", read_keyword, DRAFT(route.auth), "\"required\"",
     WORDS("none", "optional", "required")},
    {"plans", read_admitted, .example = "[\"pro\"]", .min = 1, .max = POLICY_PLANS_MAX},
    {"limits", read_limits, DRAFT(route.limits)},
    {"charge", read_charge, .example = "[\"minute\"]", .max = 8 * POLICY_LIMITS_MAX},
    {"cost", read_number, DRAFT(route.cost), "1", .max = RATE_COUNT_MAX},
    {"reply", read_keyword, DRAFT(route.reply), "\"ietf\"",
     WORDS("plain", "bucket", "quota", "ietf")},
    {"redirect_https", read_boolean, DRAFT(route.redirect_https), "true"},
    {0},
};

/* `plan` is NULL for the route's own limits. */
static int check_cost(struct reader *reader, const struct route *route, const struct plan *plan)
{
    struct limit_list limits = plan ? plan->limits : route->limits;

    for (size_t i = 0; i < limits.count; i++) {
        const struct limit *limit = &limits.items[i];

        if (limit->rule.size >= route->cost || limit->shadow ||
            (plan && !route_charges(route, limit)))
            continue;
        reader_enter(reader, "cost");
        return error_set(reader->error, EINVAL,
                         "%u can never pass the limit \"%s\"%s%s, which holds %u; write at most "
                         "%u, or raise the limit%s",
                         route->cost, limit->name.data, plan ? " of the plan " : "",
                         plan ? plan->name.data : "", limit->rule.size, limit->rule.size,
                         plan ? ", or leave the plan out of \"plans\"" : "");
    }
    return 0;
}

static int check_plans(struct reader *reader, const struct route *route)
{
    const struct plan *guest = reader->policy->guest;
    bool admits_guest = false;
    int result = 0;

    if (route->auth == AUTH_OPTIONAL && !guest) {
        reader_enter(reader, "auth");
        return error_set(reader->error, EINVAL,
                         "\"optional\" puts callers without a key on the plan \"guest\", and there "
                         "is none; add \"guest\": {} to \"plans\", or write \"required\"");
    }
    for (size_t i = 0; i < route->plan_count && result == 0; i++) {
        admits_guest = admits_guest || route->plans[i] == guest;
        if (route->cost > 1)
            result = check_cost(reader, route, route->plans[i]);
    }
    if (route->plan_count == 0)
        reader_warn(reader, "the file has no plans, so every key gets 403; add \"plans\"");
    if (route->auth == AUTH_OPTIONAL && !admits_guest)
        reader_warn(reader, "\"plans\" leaves out \"guest\", so callers without a key get 403");
    return result;
}

static int read_route(struct reader *reader, const cJSON *value, const struct field *field,
                      void *target)
{
    const struct field object = {.fields = route_fields, .example = field->example};
    struct route_draft *draft = target;
    struct route *route = &draft->route;

    route->cost = 1;
    route->charges_all = true;

    int result = read_object(reader, value, &object, draft);
    if (result == 0)
        result = check_cost(reader, route, NULL);
    return result;
}

/* Overrides are stored under a label, so one that is too long or cannot be typed becomes its start
 * and a digest of the whole. */
static void shorten_label(struct buffer *label)
{
    struct slice start = buffer_slice(label);
    char hex[KEY_HASH_HEX_MAX];

    if (start.length <= POLICY_LABEL_MAX && text_is_printable(start))
        return;

    struct key_hash digest = key_hash_of(start);
    start.length = MIN(start.length, LABEL_START_BYTES);
    while (start.length && !text_is_printable(start))
        start.length--;
    label->length = start.length;
    buffer_printf(label, "...%.12s", key_hash_format(&digest, hex));
}

static int write_label(struct reader *reader, const struct route_draft *draft, size_t match_count,
                       size_t ordinal, struct route *route)
{
    CLEANUP(buffer_free) struct buffer label = {0};
    const struct match *matches = draft->matches.items;
    const struct parameter *query = draft->query.items;

    for (size_t i = 0; i < match_count; i++) {
        struct slice method = matches[i].pattern.method;
        struct slice path = slice_after(matches[i].text, method.length ? method.length + 1 : 0);

        buffer_printf(&label, "%s%.*s%s%.*s%s", i ? ", " : "", SLICE_PRINT(method),
                      method.length ? " " : "", SLICE_PRINT(draft->host), path.data);
    }
    for (size_t i = 0; i < draft->query.count; i++)
        buffer_printf(&label, "%c%s=%s", i ? '&' : '?', query[i].name.data, query[i].value.data);
    if (ordinal > 1)
        buffer_printf(&label, " #%zu", ordinal);
    shorten_label(&label);
    return reader_keep_buffer(reader, &label, &route->label);
}

static int compare_labels(const void *a, const void *b)
{
    const struct route *first = *(struct route *const *)a;
    const struct route *second = *(struct route *const *)b;
    int order = policy_compare_names(first->label, second->label);

    return order ? order : first->index < second->index ? -1 : 1;
}

/* Routes whose first matches are alike are told apart by all their matches, and then by number. */
static int separate_labels(struct reader *reader, const struct route_draft *drafts,
                           struct route **sorted, size_t count, bool by_number)
{
    int result = 0;

    qsort(sorted, count, sizeof(void *), compare_labels);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && slice_equal_fold(sorted[start]->label, sorted[end]->label))
            end++;
        for (size_t i = start; i < end && end - start > 1 && result == 0; i++) {
            const struct route_draft *draft = &drafts[sorted[i]->index];

            result = write_label(reader, draft, draft->matches.count, by_number ? i - start + 1 : 0,
                                 sorted[i]);
        }
    }
    return result;
}

static int index_route(struct reader *reader, const struct route_draft *draft,
                       const struct route *route)
{
    const struct match *matches = draft->matches.items;

    for (size_t i = 0; i < draft->matches.count; i++) {
        struct pattern pattern = matches[i].pattern;
        const struct route *hidden_by;

        pattern.host = draft->host;
        pattern.query = draft->query.items;
        pattern.query_count = draft->query.count;
        if (!route_table_add(reader->route_table, &pattern, route, &hidden_by))
            return error_no_memory(reader->error);
        if (hidden_by && hidden_by != route)
            reader_warn(reader, "\"%s\" is never reached, since routes[%zu] (%s) comes first",
                        matches[i].text.data, hidden_by->index, hidden_by->label.data);
    }
    return 0;
}

static int finish_route(struct reader *reader, const struct route_draft *draft,
                        const struct plan *const *every_plan, struct route *route)
{
    if (!draft->names_plans) {
        route->plans = every_plan;
        route->plan_count = reader->policy->plan_count;
    }

    int result = route->auth == AUTH_NONE ? 0 : check_plans(reader, route);
    if (result == 0)
        result = write_label(reader, draft, 1, 0, route);
    return result < 0 ? result : index_route(reader, draft, route);
}

int read_routes(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    struct policy *policy = target;
    size_t place_length = reader->place.length;
    struct list list = {0};
    int result = read_list(reader, value, field, read_route, sizeof(struct route_draft), &list);

    if (result < 0)
        return result;

    const struct route_draft *drafts = list.items;
    struct route *routes = arena_allocate(reader->arena, list.count, sizeof *routes);
    struct route **sorted = arena_allocate(reader->arena, list.count, sizeof(void *));
    const struct plan **plans = arena_allocate(reader->arena, policy->plan_count, sizeof(void *));
    if (!routes || !sorted || !plans)
        return error_no_memory(reader->error);
    for (size_t i = 0; i < policy->plan_count; i++)
        plans[i] = &policy->plans[i];
    for (size_t i = 0; i < list.count; i++) {
        routes[i] = drafts[i].route;
        routes[i].index = i;
        sorted[i] = &routes[i];
        buffer_printf(&reader->place, "[%zu]", i);
        result = finish_route(reader, &drafts[i], plans, &routes[i]);
        if (result < 0)
            return result;
        reader->place.length = place_length;
    }
    policy->routes = routes;
    policy->route_count = list.count;
    result = separate_labels(reader, drafts, sorted, list.count, false);
    return result < 0 ? result : separate_labels(reader, drafts, sorted, list.count, true);
}
