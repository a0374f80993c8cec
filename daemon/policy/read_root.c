/* The top level of a configuration: its fields, and the defaults of all. */
#include <sched.h>

#include "policy/sections.h"

enum { LISTENERS_MAX = 64, WORKERS_MAX = 256, TIMEOUT_MAX_MS = 7 * 86400 * 1000 };

#define HTTP(member) AT(struct http_policy, member)
#define TIMEOUT(name, text)                                                                        \
    {                                                                                              \
#name, read_duration_ms, HTTP(name##_ms), "\"" text "\"", .max = TIMEOUT_MAX_MS            \
    }

static const struct field http_fields[] = {
    TIMEOUT(header_timeout, "15s"),
    TIMEOUT(body_timeout, "30s"),
    TIMEOUT(send_timeout, "30s"),
    TIMEOUT(idle_timeout, "75s"),
    TIMEOUT(connect_timeout, "3s"),
    TIMEOUT(upstream_timeout, "60s"),
    TIMEOUT(stream_timeout, "1h"),
    TIMEOUT(shutdown_timeout, "10s"),
    {"max_header_bytes", read_size, HTTP(max_header_bytes), "\"32KiB\"", .min = 256,
     .max = 1 << 20},
    {"max_body_bytes", read_size, HTTP(max_body_bytes), "\"2GiB\"", .min = 1,
     .max = UINT64_C(1) << 50},
    {"max_connections", read_number, HTTP(max_connections), "100000", .min = 1, .max = 100000000},
    {"max_connections_per_address", read_number, HTTP(max_connections_per_address), "1024",
     .min = 1, .max = 100000000},
    {"max_streams", read_number, HTTP(max_streams), "128", .min = 1, .max = 65536},
    {"max_stream_resets", read_number, HTTP(max_stream_resets), "1000", .min = 1, .max = 100000000},
    {0},
};

static int read_refusal_log(struct reader *reader, const cJSON *value, const struct field *field,
                            void *target)
{
    struct slice text = slice_trim(slice_of(cJSON_GetStringValue(value)));

    if (value_is(value, false))
        return 0;
    if (!value_is(value, true) && !slice_equal(text, SLICE("-")) &&
        !slice_equal_fold(text, SLICE("stderr")))
        return read_path(reader, value, field, target);
    *(const char **)target = "-";
    return 0;
}

#define POLICY(member) AT(struct policy, member)

/* Plans come before the keys and routes that name them. */
static const struct field root_fields[] = {
    {"listen", read_listeners, .example = "[\"127.0.0.1:8080\"]", .min = 1, .max = LISTENERS_MAX},
    {"upstream", read_default_upstream, .offset = 0},
    {"state_dir", read_path, POLICY(state_dir), "\"/var/lib/sluice\""},
    {"control", read_control, POLICY(control), "\"/run/sluice/control.sock\""},
    {"monitor", read_monitor, .example = "\"127.0.0.1:9090\""},
    {"workers", read_number, POLICY(workers), "4", .min = 1, .max = WORKERS_MAX},
    {"user", read_string, POLICY(user), "\"sluice\"", .max = POLICY_NAME_MAX},
    {"redis", read_redis, POLICY(redis), "{ \"url\": \"redis://127.0.0.1:6379\" }"},
    {"trusted_proxies", read_trusted_proxies, .example = "[\"10.0.0.0/8\", \"unix\"]",
     .max = POLICY_PREFIXES_MAX},
    {"allow", read_allow, POLICY(allow), "[\"192.0.2.0/24\"]", .max = POLICY_PREFIXES_MAX},
    {"ipv6_prefix", read_number, POLICY(ipv6_prefix), "64", .min = 1, .max = 128},
    {"cors", read_cors, .example = "{ \"origins\": [\"https://app.example.com\"] }"},
    {"shadow", read_boolean, POLICY(shadow), "true"},
    {"http", read_object, POLICY(http), "{ \"idle_timeout\": \"75s\" }", .fields = http_fields},
    {"max_counters", read_number, POLICY(max_counters), "4000000", .min = 1, .max = 1000000000},
    {"refusal_log", read_refusal_log, POLICY(refusal_log), "\"refusals.jsonl\""},
    {"plans", read_plans, .example = "{ \"pro\": { \"limits\": { … } } }", .max = POLICY_PLANS_MAX},
    {"keys", read_keys, POLICY(keys), "{ \"from\": [\"bearer\"] }"},
    {"routes", read_routes, .example = "[{ \"match\": \"/api/create\", \"limits\": { … } }]",
     .max = POLICY_ROUTES_MAX},
    {"rejections", read_rejections, .example = "{ \"rate\": \"20/min\" }, or false"},
    {"escalate", read_escalate, POLICY(escalate),
     "{ \"rate\": \"50/s\", \"ban\": \"30s\" }, or false"},
    {"kernel", read_kernel, POLICY(kernel), "{ \"interfaces\": [\"eth0\"] }"},
    {0},
};

static const struct key_source default_key_sources[] = {
    {KEY_BEARER, SLICE_INIT("")},
    {KEY_HEADER, SLICE_INIT("X-API-Key")},
};

static const struct policy defaults = {
    .upstream_count = 1,
    .state_dir = "/var/lib/sluice",
    .redis = {.prefix = "sluice:", .timeout_ms = 250},
    .ipv6_prefix = 64,
    .http = {.header_timeout_ms = 15000,
             .body_timeout_ms = 30000,
             .send_timeout_ms = 30000,
             .idle_timeout_ms = 75000,
             .connect_timeout_ms = 3000,
             .upstream_timeout_ms = 60000,
             .stream_timeout_ms = 3600000,
             .shutdown_timeout_ms = 10000,
             .max_header_bytes = 32 << 10,
             .max_body_bytes = UINT64_C(2) << 30,
             .max_connections = 100000,
             .max_connections_per_address = 1024,
             .max_streams = 128,
             .max_stream_resets = 1000},
    .max_counters = 4000000,
    .keys = {.from = default_key_sources, .from_count = COUNT_OF(default_key_sources)},
    .counts_rejections = true,
    .rejections = {.name = SLICE_INIT("rejections"),
                   .counter = SLICE_INIT("@rejections"),
                   .per = PER_ADDRESS,
                   .rule = {.kind = LIMIT_FIXED, .rate = {20, 60}, .size = 20},
                   .burst_is_default = true},
    .escalate = {.enabled = true,
                 .rule = {.kind = LIMIT_BUCKET, .rate = {50, 1}, .size = 2000},
                 .ban_s = 30,
                 .max_ban_s = 3600},
};

static unsigned count_usable_cpus(void)
{
    cpu_set_t cpus;

    /* The call fails only on a host with more CPUs than the set holds. */
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return WORKERS_MAX;
    return (unsigned)MIN(CPU_COUNT(&cpus), WORKERS_MAX);
}

int read_root(struct reader *reader, const cJSON *root)
{
    static const struct field object = {
        .fields = root_fields,
        .example = "{ \"listen\": [\"127.0.0.1:8080\"], \"upstream\": [\"127.0.0.1:3000\"] }"};
    struct policy *policy = reader->policy;

    *policy = defaults;
    policy->workers = count_usable_cpus();
    policy->route_table = reader->route_table;
    policy->upstreams = reader->upstreams =
        arena_allocate(reader->arena, POLICY_UPSTREAMS_MAX + 1, sizeof *policy->upstreams);
    if (!policy->upstreams)
        return error_no_memory(reader->error);

    int result = read_object(reader, root, &object, policy);
    if (result == 0)
        result = network_finish(reader);
    if (result == 0)
        result = kernel_policy_finish(reader);
    if (result == 0)
        idle_settings_warn(reader);
    return result < 0 ? result : counters_assign(reader);
}
