/* How callers are known and turned away: "keys", "cors", "rejections" and "escalate". */
#include "policy/sections.h"
#include "policy/target.h"

enum { KEY_SOURCES_MAX = 8, ORIGINS_MAX = 1000, URL_MAX = 2048, BAN_MAX_S = 366 * 86400 };

static int read_key_source(struct reader *reader, const cJSON *value, const struct field *field,
                           void *target)
{
    static const char *const places[] = {[KEY_BEARER] = "bearer",
                                         [KEY_HEADER] = "header",
                                         [KEY_QUERY] = "query",
                                         [KEY_COOKIE] = "cookie"};
    struct key_source *source = target;
    struct slice text = {0};
    int result = read_text(reader, value, field, &text);

    if (result < 0)
        return result;

    struct slice place = slice_trim(slice_cut(&text, ':'));
    source->name = slice_trim(text);
    for (unsigned i = 0; i < COUNT_OF(places); i++) {
        bool is_named = i == KEY_QUERY ? source->name.length > 0 : is_token(source->name);

        source->place = (enum key_place)i;
        if (slice_equal_fold(place, slice_of(places[i])) &&
            (i == KEY_BEARER ? source->name.length == 0 : is_named))
            return 0;
    }
    return reader_refuse(reader, value, field, "bearer, header:NAME, query:NAME or cookie:NAME");
}

static int read_key_sources(struct reader *reader, const cJSON *value, const struct field *field,
                            void *target)
{
    struct key_policy *keys = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_key_source, sizeof *keys->from, &list);

    keys->from = list.items;
    keys->from_count = list.count;
    return result;
}

static bool is_request_target(struct slice text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~' || text.data[i] == '#')
            return false;
    return true;
}

/* The URL may carry a token, so a bad one is not quoted. */
static int read_lookup(struct reader *reader, const cJSON *value, const struct field *field,
                       void *target)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    struct key_policy *keys = target;
    struct slice url = {0};

    keys->has_lookup = !value_is(value, false);

    int result = keys->has_lookup ? read_text(reader, value, field, &url) : 0;
    if (result < 0 || !keys->has_lookup)
        return result;
    keys->lookup_tls = slice_skip_fold(&url, SLICE("https://"));

    bool has_scheme = keys->lookup_tls || slice_skip_fold(&url, SLICE("http://"));
    struct slice server = {url.data, strcspn(url.data, "/?")};
    struct slice rest = slice_after(url, server.length);
    if (!has_scheme || !is_request_target(url) ||
        endpoint_parse(server, NULL, keys->lookup_tls ? 443 : 80, &keys->lookup_server,
                       reader->error) < 0 ||
        keys->lookup_server.is_unix) {
        reader->in_secret = true;
        return reader_refuse(reader, value, field, "an http or https URL without a user's name");
    }
    buffer_printf(&path, "%s%s", rest.data[0] == '/' ? "" : "/", rest.data);
    return reader_keep_buffer(reader, &path, &keys->lookup_target);
}

static const struct field key_fields[] = {
    {"from", read_key_sources, .example = "[\"bearer\", \"header:X-API-Key\"]", .min = 1,
     .max = KEY_SOURCES_MAX},
    {"lookup", read_lookup, .example = "\"http://127.0.0.1:3000/internal/key\"", .max = URL_MAX},
    {"unknown", read_plan_reference, AT(struct key_policy, unknown), "\"free\""},
    {0},
};

int read_keys(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    const struct field object = {.fields = key_fields, .example = field->example};

    return read_object(reader, value, &object, target);
}

/* Leaves the origin as a browser sends it: in lower case, with no slash and no default port. */
static int read_origin(struct reader *reader, const cJSON *value, const struct field *field,
                       void *target)
{
    struct slice origin = {0};
    struct slice host;
    int result = read_text(reader, value, field, &origin);

    if (result < 0)
        return result;
    for (size_t i = 0; i < origin.length; i++)
        ((char *)origin.data)[i] = ascii_lower(origin.data[i]);
    if (!slice_equal(origin, SLICE("*")) && !slice_equal(origin, SLICE("null"))) {
        origin.length -= origin.data[origin.length - 1] == '/';

        struct slice rest = origin;
        struct slice scheme = slice_cut(&rest, ':');
        if (!is_token(scheme) || !slice_skip_fold(&rest, SLICE("//")) || !host_read(rest, &host) ||
            host.length == 0)
            return reader_refuse(reader, value, field, "\"*\", or a scheme and one host");

        struct slice port = slice_after(rest, host.length);
        if ((slice_equal(scheme, SLICE("https")) && slice_equal(port, SLICE(":443"))) ||
            (slice_equal(scheme, SLICE("http")) && slice_equal(port, SLICE(":80"))))
            origin.length -= port.length;
    }
    return reader_keep(reader, origin, target);
}

static int read_origins(struct reader *reader, const cJSON *value, const struct field *field,
                        void *target)
{
    struct policy *policy = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_origin, sizeof(struct slice), &list);

    policy->cors_origins = list.items;
    policy->cors_origin_count = list.count;
    return result;
}

static const struct field cors_fields[] = {
    {"origins", read_origins, .example = "[\"https://app.example.com\"]", .required = true,
     .max = ORIGINS_MAX},
    {0},
};

int read_cors(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    const struct field object = {.fields = cors_fields, .example = field->example};

    return value_is(value, false) ? 0 : read_object(reader, value, &object, target);
}

static const struct field rejection_fields[] = {
    {"rate", read_rate, AT(struct limit_rule, rate), "\"20/min\"", .max = RATE_MONTH},
    {0},
};

int read_rejections(struct reader *reader, const cJSON *value, const struct field *field,
                    void *target)
{
    const struct field object = {.fields = rejection_fields, .example = field->example};
    struct policy *policy = target;
    struct limit_rule *rule = &policy->rejections.rule;

    policy->counts_rejections = !value_is(value, false);
    if (value_is(value, false) || value_is(value, true))
        return 0;

    int result = cJSON_IsString(value) ? read_rate(reader, value, rejection_fields, &rule->rate)
                                       : read_object(reader, value, &object, rule);
    rule->size = rule->rate.count;
    return result;
}

#define ESCALATE(member) AT(struct escalation_policy, member)

static const struct field escalate_fields[] = {
    {"rate", read_rate, ESCALATE(rule.rate), "\"50/s\""},
    {"burst", read_number, ESCALATE(rule.size), "2000", .min = 1, .max = RATE_COUNT_MAX},
    {"ban", read_duration_s, ESCALATE(ban_s), "\"30s\"", .max = BAN_MAX_S},
    {"max_ban", read_duration_s, ESCALATE(max_ban_s), "\"1h\"", .max = BAN_MAX_S},
    {0},
};

int read_escalate(struct reader *reader, const cJSON *value, const struct field *field,
                  void *target)
{
    const struct field object = {.fields = escalate_fields, .example = field->example};
    struct escalation_policy *escalate = target;

    escalate->enabled = !value_is(value, false);
    if (value_is(value, false) || value_is(value, true))
        return 0;

    int result = read_object(reader, value, &object, escalate);
    if (result < 0 || escalate->ban_s <= escalate->max_ban_s)
        return result;
    /* A default gives way to what was written. */
    if (!value_member(value, "max_ban"))
        escalate->max_ban_s = escalate->ban_s;
    else if (!value_member(value, "ban"))
        escalate->ban_s = escalate->max_ban_s;
    else
        return error_set(reader->error, EINVAL,
                         "\"max_ban\" is shorter than \"ban\"; write at least \"%us\"",
                         escalate->ban_s);
    return 0;
}
