/* The "redis" and "kernel" sections. */
#include <net/if.h>
#include <strings.h>

#include "policy/sections.h"

enum { SENTINELS_MAX = 16, INTERFACES_MAX = 16, PORTS_MAX = 64, REDIS_PREFIX_MAX = 64 };

/* The store parses the URL. Only here is it known where a relative socket path starts. */
static int read_redis_url(struct reader *reader, const cJSON *value, const struct field *field,
                          void *target)
{
    CLEANUP(buffer_free) struct buffer absolute = {0};
    struct slice url = {0};
    int result = read_text(reader, value, field, &url);
    struct slice path = url;

    if (result == 0 && slice_skip_fold(&path, SLICE("unix:")) && path.length &&
        path.data[0] != '/') {
        buffer_printf(&absolute, "unix:%s/%s", reader->folder, path.data);
        result = reader_keep_buffer(reader, &absolute, &url);
    }
    *(const char **)target = url.data;
    return result;
}

static int read_sentinels(struct reader *reader, const cJSON *value, const struct field *field,
                          void *target)
{
    struct redis_policy *redis = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_string, sizeof(char *), &list);

    redis->sentinels = list.items;
    redis->sentinel_count = list.count;
    return result;
}

static int read_redis_prefix(struct reader *reader, const cJSON *value, const struct field *field,
                             void *target)
{
    const char **prefix = target;
    int result = read_string(reader, value, field, prefix);

    if (result == 0 && strpbrk(*prefix, "{}"))
        return reader_refuse(reader, value, field,
                             "free of braces, which Cluster takes for a hash tag");
    return result;
}

#define REDIS(member) AT(struct redis_policy, member)

static const struct field redis_fields[] = {
    {"url", read_redis_url, REDIS(url), "\"redis://127.0.0.1:6379\""},
    {"sentinels", read_sentinels, .example = "[\"10.0.0.1:26379\"]", .max = SENTINELS_MAX},
    {"master", read_string, REDIS(master), "\"mymaster\""},
    {"cluster", read_boolean, REDIS(cluster), "true"},
    {"prefix", read_redis_prefix, REDIS(prefix), "\"sluice:\"", .max = REDIS_PREFIX_MAX},
    {"on_failure", read_keyword, REDIS(on_failure), "\"local\"", WORDS("local", "refuse", "allow")},
    {"ca", read_authorities, REDIS(ca_pem), "\"redis-ca.pem\""},
    {"timeout", read_duration_ms, REDIS(timeout_ms), "\"250ms\"", .max = 60000},
    {0},
};

static const char *redis_fault(const struct redis_policy *redis)
{
    if (!redis->url && !redis->sentinel_count)
        return "\"url\" is missing; add \"url\": \"redis://127.0.0.1:6379\"";
    if (redis->sentinel_count && !redis->master)
        return "\"sentinels\" needs the name that they know the primary by; add \"master\": "
               "\"mymaster\"";
    if (redis->master && !redis->sentinel_count)
        return "\"master\" needs sentinels to ask; add \"sentinels\": [\"10.0.0.1:26379\"]";
    if (redis->cluster && redis->sentinel_count)
        return "a Cluster has no sentinels; remove \"cluster\" or \"sentinels\"";
    return NULL;
}

int read_redis(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    const struct field object = {.fields = redis_fields, .example = field->example};
    struct redis_policy *redis = target;

    redis->enabled = !value_is(value, false);
    if (!redis->enabled)
        return 0;
    reader->in_secret = true;

    int result = read_object(reader, value, &object, redis);
    reader->in_secret = false;
    if (result == 0 && redis_fault(redis))
        return error_set(reader->error, EINVAL, "%s", redis_fault(redis));
    return result;
}

static int read_interface(struct reader *reader, const cJSON *value, const struct field *field,
                          void *target)
{
    const char **name = target;
    int result = read_string(reader, value, field, name);

    if (result == 0 && (strlen(*name) >= IF_NAMESIZE || strpbrk(*name, "/, \t\r\n")))
        return reader_refuse(reader, value, field, "the name of one interface");
    return result;
}

static int read_interfaces(struct reader *reader, const cJSON *value, const struct field *field,
                           void *target)
{
    struct kernel_policy *kernel = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_interface, sizeof(char *), &list);

    kernel->interfaces = list.items;
    kernel->interface_count = list.count;
    for (size_t i = 0; result == 0 && i < list.count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(kernel->interfaces[i], kernel->interfaces[j]) == 0)
                return error_set(reader->error, EINVAL, "\"%s\" is repeated; keep one",
                                 kernel->interfaces[i]);
    return result;
}

static int read_port(struct reader *reader, const cJSON *value, const struct field *field,
                     void *target)
{
    const struct field port = {
        .size = sizeof(uint16_t), .min = 1, .max = UINT16_MAX, .example = field->example};

    return read_number(reader, value, &port, target);
}

static int read_ports(struct reader *reader, const cJSON *value, const struct field *field,
                      void *target)
{
    struct kernel_policy *kernel = target;
    struct list list = {0};
    int result = read_list(reader, value, field, read_port, sizeof(uint16_t), &list);

    kernel->ports = list.items;
    kernel->port_count = list.count;
    return result;
}

static const struct field bucket_fields[] = {
    {"rate", read_rate, AT(struct kernel_limit_policy, rate), "\"1000/s\""},
    {"burst", read_number, AT(struct kernel_limit_policy, burst), "4000", .min = 1,
     .max = RATE_COUNT_MAX},
    {0},
};

static int read_kernel_limit(struct reader *reader, const cJSON *value, const struct field *field,
                             void *target)
{
    static const struct field object = {
        .fields = bucket_fields, .example = "{ \"rate\": \"1000/s\", \"burst\": 4000 }, or false"};
    struct kernel_limit_policy *limit = target;

    limit->is_off = value_is(value, false);

    int result = limit->is_off ? 0 : read_object(reader, value, &object, limit);
    limit->is_set = limit->rate.count || limit->burst;
    if (result == 0 && !limit->is_off && !limit->rate.count && !strcmp(field->name, "newcomers"))
        return error_set(reader->error, EINVAL,
                         "this limit has no default rate; add \"rate\": \"20000/s\"");
    return result;
}

#define KERNEL(member) AT(struct kernel_policy, member)

static const struct field kernel_limit_fields[] = {
    {"connections", read_kernel_limit, KERNEL(limits[0])},
    {"packets", read_kernel_limit, KERNEL(limits[1])},
    {"prefix_connections", read_kernel_limit, KERNEL(limits[2])},
    {"newcomers", read_kernel_limit, KERNEL(limits[3])},
    {0},
};

static const struct field kernel_fields[] = {
    {"interfaces", read_interfaces, .example = "[\"eth0\"]", .max = INTERFACES_MAX},
    {"mode", read_keyword, KERNEL(mode), "\"auto\"", WORDS("auto", "xdp", "xdp-generic", "tc")},
    {"ports", read_ports, .example = "[80, 443]", .min = 1, .max = PORTS_MAX},
    {"limits", read_object, .example = "{ \"connections\": { \"rate\": \"1000/s\" } }",
     .fields = kernel_limit_fields},
    {0},
};

int read_kernel(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    const struct field object = {.fields = kernel_fields, .example = field->example};

    return value_is(value, false) ? 0 : read_object(reader, value, &object, target);
}

static bool faces_the_network(const struct endpoint *endpoint)
{
    struct address address;

    if (address_parse(slice_of(endpoint->host), &address))
        return !address_is_loopback(&address);
    return !endpoint->is_unix && strcasecmp(endpoint->host, "localhost") != 0;
}

int kernel_policy_finish(struct reader *reader)
{
    const struct policy *policy = reader->policy;
    struct kernel_policy *kernel = &reader->policy->kernel;

    if (kernel->port_count)
        return 0;

    uint16_t *ports = arena_allocate(reader->arena, policy->listener_count, sizeof *ports);
    if (!ports)
        return error_no_memory(reader->error);
    kernel->ports = ports;
    for (size_t i = 0; i < policy->listener_count; i++) {
        const struct endpoint *address = &policy->listeners[i].address;
        size_t at = 0;

        while (at < kernel->port_count && ports[at] != address->port)
            at++;
        if (at == kernel->port_count && faces_the_network(address))
            ports[kernel->port_count++] = address->port;
    }
    if (kernel->interface_count && kernel->port_count == 0)
        return error_set(reader->error, EINVAL,
                         "kernel: no listener faces the network, so name the ports to guard; add "
                         "\"ports\": [80, 443]");
    return 0;
}
