/* Where Sluice listens and forwards to, and which peers it trusts. */
#include <stdlib.h>

#include "base/prefix_list.h"
#include "policy/sections.h"

enum { CERTIFICATES_MAX = 1000, SERVERS_MAX = 256, ENDPOINT_WRITTEN_MAX = 300 };

struct listener_draft {
    struct listener_policy listener;
    enum { MODE_PROXY, MODE_DECIDE } mode;
};

static int read_endpoint(struct reader *reader, const cJSON *value, const struct field *field,
                         void *target)
{
    struct slice text = slice_of(cJSON_GetStringValue(value));

    if (!text.data || text.length > ENDPOINT_WRITTEN_MAX)
        return reader_refuse(reader, value, field, "a host and port");
    return endpoint_parse(text, reader->folder, 0, target, reader->error);
}

static int read_pem(struct reader *reader, const cJSON *value, const struct field *field,
                    const char **path, struct slice *pem)
{
    CLEANUP(buffer_free) struct buffer contents = {0};

    if (cJSON_IsString(value) && strstr(value->valuestring, "-----BEGIN"))
        return error_set(reader->error, EINVAL, "give the file's path, like %s, not its contents",
                         field->example);

    int result = read_path(reader, value, field, path);
    if (result == 0)
        result = reader_read_file(reader, *path, &contents);
    return result < 0 ? result : reader_keep_buffer(reader, &contents, pem);
}

static int read_certificate(struct reader *reader, const cJSON *value, const struct field *field,
                            void *target)
{
    struct certificate_pair *pair = target;

    return read_pem(reader, value, field, &pair->cert_path, &pair->cert_pem);
}

static int read_private_key(struct reader *reader, const cJSON *value, const struct field *field,
                            void *target)
{
    struct certificate_pair *pair = target;

    return read_pem(reader, value, field, &pair->key_path, &pair->key_pem);
}

int read_authorities(struct reader *reader, const cJSON *value, const struct field *field,
                     void *target)
{
    const struct slice *pem = target;
    const char *path = NULL;
    int result = read_pem(reader, value, field, &path, target);

    /* Nothing at all would mean the system's authorities. */
    if (result == 0 && pem->length == 0)
        return error_set(reader->error, EINVAL, "\"%s\" is empty; it needs a PEM certificate",
                         path);
    return result;
}

static int read_pairs(struct reader *reader, const cJSON *value, const struct field *field,
                      void *target)
{
    struct listener_policy *listener = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_object, sizeof *listener->tls, &list);

    listener->tls = list.items;
    listener->tls_count = list.count;
    return result;
}

static const struct field pair_fields[] = {
    {"cert", read_certificate, .example = "\"fullchain.pem\"", .required = true},
    {"key", read_private_key, .example = "\"privkey.pem\"", .required = true},
    {0},
};

static const struct field listener_fields[] = {
    {"address", read_endpoint, AT(struct listener_draft, listener.address), "\"[::]:443\"",
     .required = true},
    {"tls", read_pairs, .example = "[{ \"cert\": \"fullchain.pem\", \"key\": \"privkey.pem\" }]",
     .min = 1, .max = CERTIFICATES_MAX, .fields = pair_fields},
    {"proxy_protocol", read_boolean, AT(struct listener_draft, listener.proxy_protocol), "true"},
    {"mode", read_keyword, AT(struct listener_draft, mode), "\"decide\"", WORDS("proxy", "decide")},
    {0},
};

static int read_listener(struct reader *reader, const cJSON *value, const struct field *field,
                         void *target)
{
    static const struct field object = {.fields = listener_fields};
    struct listener_draft draft = {0};
    int result = cJSON_IsObject(value)
                     ? read_object(reader, value, &object, &draft)
                     : read_endpoint(reader, value, field, &draft.listener.address);

    draft.listener.decide = draft.mode == MODE_DECIDE;
    *(struct listener_policy *)target = draft.listener;
    return result;
}

int read_listeners(struct reader *reader, const cJSON *value, const struct field *field,
                   void *target)
{
    struct policy *policy = target;
    struct list list = {0};

    if (reader->source->listen_count)
        return 0;

    int result = read_list(reader, value, field, read_listener, sizeof *policy->listeners, &list);
    policy->listeners = list.items;
    policy->listener_count = list.count;
    return result;
}

static int read_group(struct reader *reader, const cJSON *value, struct upstream_group *group)
{
    static const struct field field = {
        .example = "[\"127.0.0.1:3000\"]", .min = 1, .max = SERVERS_MAX};
    struct list list = {0};
    int result = read_list(reader, value, &field, read_endpoint, sizeof(struct endpoint), &list);

    *group = (struct upstream_group){list.items, list.count};
    return result;
}

int read_default_upstream(struct reader *reader, const cJSON *value,
                          UNUSED const struct field *field, UNUSED void *target)
{
    if (reader->source->upstream_count || (cJSON_IsArray(value) && !value->child))
        return 0;
    return read_group(reader, value, &reader->upstreams[0]);
}

static bool groups_equal(const struct upstream_group *a, const struct upstream_group *b)
{
    size_t i = 0;

    while (i < a->count && i < b->count && endpoint_equal(&a->servers[i], &b->servers[i]))
        i++;
    return i == a->count && i == b->count;
}

int read_upstream(struct reader *reader, const cJSON *value, UNUSED const struct field *field,
                  void *target)
{
    struct policy *policy = reader->policy;
    struct upstream_group group;
    size_t index = 1;
    int result = read_group(reader, value, &group);

    if (result < 0)
        return result;
    /* Routes with the same servers share a group, and so its connections. */
    while (index < policy->upstream_count && !groups_equal(&policy->upstreams[index], &group))
        index++;
    if (index > POLICY_UPSTREAMS_MAX)
        return error_set(reader->error, EINVAL, "the routes have more than %d different upstreams",
                         POLICY_UPSTREAMS_MAX);
    if (index == policy->upstream_count)
        reader->upstreams[policy->upstream_count++] = group;
    *(size_t *)target = index;
    return 0;
}

int read_control(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    struct slice path = {0};
    int result = read_text(reader, value, field, &path);

    slice_skip_fold(&path, SLICE("unix:"));
    return result < 0 ? result : endpoint_from_path(path, reader->folder, target, reader->error);
}

int read_monitor(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    struct policy *policy = target;

    policy->has_monitor = !value_is(value, false);
    return policy->has_monitor ? read_endpoint(reader, value, field, &policy->monitor) : 0;
}

static int add_prefix_file(struct reader *reader, struct slice name, struct buffer *prefixes)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    struct prefix *listed;
    size_t count;
    const char *path;
    int result = reader_make_absolute(reader, slice_trim(name), &path);

    if (result == 0)
        result = reader_read_file(reader, path, &contents);
    if (result < 0)
        return result;
    result = prefix_list_parse(buffer_slice(&contents), &listed, &count, reader->error);
    if (result < 0)
        return error_locate(reader->error, result, "%s", path);
    if (count == 0)
        reader_warn(reader, "\"%s\" lists no address", path);
    buffer_append(prefixes, (struct slice){(const char *)listed, count * sizeof *listed});
    free(listed);
    return 0;
}

static int add_prefixes(struct reader *reader, struct slice entry, bool *has_unix,
                        struct buffer *prefixes)
{
    struct prefix prefix;

    if (has_unix && slice_equal_fold(entry, SLICE("unix"))) {
        *has_unix = true;
        return 0;
    }
    if (slice_skip_fold(&entry, SLICE("file:")))
        return add_prefix_file(reader, entry, prefixes);
    entry.length = MIN(entry.length, ENDPOINT_WRITTEN_MAX);

    int result = prefix_parse(entry, &prefix, reader->error);
    if (result == 0)
        buffer_append(prefixes, (struct slice){(const char *)&prefix, sizeof prefix});
    return result;
}

static int read_prefix_set(struct reader *reader, const cJSON *value, const struct field *field,
                           bool *has_unix, struct prefix_set *set)
{
    CLEANUP(buffer_free) struct buffer prefixes = {0};
    size_t place_length = reader->place.length;
    struct list list = {0};
    struct slice kept;
    int result = read_list(reader, value, field, read_text, sizeof(struct slice), &list);

    for (size_t i = 0; i < list.count && result == 0; i++) {
        reader->place.length = place_length;
        buffer_printf(&reader->place, "[%zu]", i);
        result = add_prefixes(reader, ((struct slice *)list.items)[i], has_unix, &prefixes);
        if (result == 0 && prefixes.length / sizeof(struct prefix) > POLICY_PREFIXES_MAX)
            result = error_set(reader->error, EINVAL, "the list has more than %d prefixes",
                               POLICY_PREFIXES_MAX);
    }
    if (result == 0)
        result = reader_keep_buffer(reader, &prefixes, &kept);
    if (result == 0)
        *set = prefix_set_make((struct prefix *)kept.data, kept.length / sizeof(struct prefix));
    return result;
}

int read_trusted_proxies(struct reader *reader, const cJSON *value, const struct field *field,
                         void *target)
{
    struct policy *policy = target;

    return read_prefix_set(reader, value, field, &policy->trusts_unix, &policy->trusted_proxies);
}

int read_allow(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    return read_prefix_set(reader, value, field, NULL, target);
}

/* Paths on the command line start at the working directory. */
static int parse_argument(struct reader *reader, const char *option, const char *text,
                          struct endpoint *endpoint)
{
    int result = endpoint_parse(slice_of(text), reader->working_folder, 0, endpoint, reader->error);

    if (result < 0)
        reader_enter(reader, option);
    return result;
}

static int apply_command_line(struct reader *reader)
{
    const struct policy_source *source = reader->source;
    struct listener_policy *listeners =
        arena_allocate(reader->arena, source->listen_count, sizeof *listeners);
    struct endpoint *servers =
        arena_allocate(reader->arena, source->upstream_count, sizeof *servers);
    int result = listeners && servers ? 0 : error_no_memory(reader->error);

    for (size_t i = 0; i < source->listen_count && result == 0; i++)
        result = parse_argument(reader, "--listen", source->listen[i], &listeners[i].address);
    for (size_t i = 0; i < source->upstream_count && result == 0; i++)
        result = parse_argument(reader, "--upstream", source->upstream[i], &servers[i]);
    if (source->listen_count) {
        reader->policy->listeners = listeners;
        reader->policy->listener_count = source->listen_count;
    }
    if (source->upstream_count)
        reader->upstreams[0] = (struct upstream_group){servers, source->upstream_count};
    return result;
}

/* What else in the policy has a listener's address, or NULL. */
static const char *find_clash(const struct policy *policy, size_t index)
{
    const struct endpoint *address = &policy->listeners[index].address;

    for (size_t i = 0; i < index; i++)
        if (endpoint_equal(address, &policy->listeners[i].address))
            return "another listener";
    for (size_t i = 0; i < policy->upstream_count; i++)
        for (size_t j = 0; j < policy->upstreams[i].count; j++)
            if (endpoint_equal(address, &policy->upstreams[i].servers[j]))
                return "an upstream";
    if (policy->has_monitor && endpoint_equal(address, &policy->monitor))
        return "the monitor";
    return endpoint_equal(address, &policy->control) ? "the control socket" : NULL;
}

static int check_listener(struct reader *reader, size_t index)
{
    const struct policy *policy = reader->policy;
    const struct listener_policy *listener = &policy->listeners[index];
    bool is_unix = listener->address.is_unix;
    const char *clash = find_clash(policy, index);
    char address[ENDPOINT_TEXT_MAX];

    if (clash)
        return error_set(reader->error, EINVAL,
                         "\"%s\" is also the address of %s; give each its own",
                         endpoint_format(&listener->address, address), clash);
    if ((listener->decide || listener->proxy_protocol) &&
        !(is_unix ? policy->trusts_unix : policy->trusted_proxies.count > 0))
        return error_set(reader->error, EINVAL,
                         "%s serves only trusted proxies, and none can reach this listener; add "
                         "\"trusted_proxies\": [\"%s\"]",
                         listener->decide ? "decide mode" : "the PROXY protocol",
                         is_unix ? "unix" : "127.0.0.1");
    if (!listener->decide && policy->upstreams[0].count == 0)
        return error_set(reader->error, EINVAL,
                         "there is nowhere to forward to; add \"upstream\": [\"127.0.0.1:3000\"]");
    return 0;
}

int network_finish(struct reader *reader)
{
    struct policy *policy = reader->policy;
    int result = apply_command_line(reader);

    if (result < 0)
        return result;
    if (policy->listener_count == 0)
        return error_set(reader->error, EINVAL,
                         "\"listen\" is missing; add \"listen\": [\"127.0.0.1:8080\"]");
    if (!policy->control.is_unix) {
        result = endpoint_from_path(SLICE("control.sock"), policy->state_dir, &policy->control,
                                    reader->error);
        if (result < 0)
            return error_locate(reader->error, result,
                                "state_dir: too long to hold the control socket, so set "
                                "\"control\" to a shorter path");
    }
    for (size_t i = 0; i < policy->listener_count; i++) {
        buffer_printf(&reader->place, "listen[%zu]", i);
        result = check_listener(reader, i);
        if (result < 0)
            return result;
        reader->place.length = 0;
    }
    return 0;
}
