#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "support/configuration.h"

#define LIMIT(kind, rate) "{'per': 'address', 'kind': '" kind "', 'rate': '" rate "'}"
#define ROUTE(fields) "'routes': [{'match': '/a', " fields "}]"
#define MATCH(text) "'routes': [{'match': '" text "'}]"
#define ON_ROUTE(fields) ROUTE("'limits': {'x': {" fields "}}")
#define FIXED "'per': 'address', 'kind': 'fixed', 'rate': '5/min'"
#define PRO "'plans': {'pro': {'limits': {'day': " LIMIT("fixed", "5/day") "}}}, "
#define HEADERS(fields) "'plans': {'pro': {'upstream_headers': {" fields "}}}"
#define LISTENER(fields) "'upstream': 'b:1', 'listen': [{'address': 'a:1', " fields "}]"

/* In a message as in the fields, ' stands for ". A message may stop early. */
struct row {
    const char *fields;
    const char *message;
};

static const struct row errors[] = {
    {"'upstraem': 1", "'upstraem' is not a field here; did you mean 'upstream'?"},
    {"'cors': {'zzzzzz': 1}", "cors: 'zzzzzz' is not a field here; use 'origins'"},
    {"'shadow': true, 'shadow': true", "'shadow' is repeated; keep one"},
    {"'shadow': true, 'shadow ': false", "'shadow ' is repeated"},
    {"'shadow': 1", "shadow: 1 is not true or false; write it like true"},
    {"'workers': 1.5", "workers: 1.5 is not a whole number from 1 to 256; write it like 4"},
    {"'workers': 0", "workers: 0 is not a whole number"},
    {"'workers': null", "workers: null is not a whole number"},
    {"'max_counters': 1e999", "max_counters: inf is not a whole number"},
    {"'ipv6_prefix': 129", "ipv6_prefix: 129 is not a whole number from 1 to 128"},
    {"'state_dir': ' '", "state_dir: it is empty; write it like '/var/lib/sluice'"},
    {"'monitor': 9090", "monitor: 9090 is not a host and port; write it like '127.0.0.1:9090'"},
    {"'monitor': '127.0.0.1:8080'", "listen[0]: '127.0.0.1:8080' is also the address of the mon"},
    {"'http': {'idle_timeout': 75}",
     "http.idle_timeout: 75 is not a length of time from 1ms to 7d; write it like '75s'"},
    {"'http': {'max_header_bytes': '2GB'}", "http.max_header_bytes: '2GB' is not a size in bytes"},
    {"'http': []", "http: a list is not an object"},

    {"'listen': []", "listen: it is empty; write it like ['127.0.0.1:8080']"},
    {"'listen': ['a:1', '8080']", "listen[1]: '8080' is not a host and port"},
    {"'listen': 'a:1'", "listen[0]: there is nowhere to forward to; add 'upstream'"},
    {"'listen': 'a:1', 'upstream': 'a:1'", "listen[0]: 'a:1' is also the address of an upstream"},
    {"'listen': ['a:1', 'a:1'], 'upstream': 'b:1'", "listen[1]: 'a:1' is also the address of an"},
    {"'listen': 'a:1', 'upstream': 'http://b:1'", "upstream: 'http://b:1' is not a host and port"},
    {LISTENER("'mode': 'decide'"), "listen[0]: decide mode serves only trusted proxies"},
    {LISTENER("'proxy_protocol': true"), "listen[0]: the PROXY protocol serves only trusted"},
    {"'trusted_proxies': '::1', 'listen': {'address': 'unix:s', 'mode': 'decide'}",
     "listen[0]: decide mode serves only trusted proxies, and none can reach this listener; add "
     "'trusted_proxies': ['unix']"},
    {LISTENER("'mode': 'decid'"), "listen[0].mode: 'decid' is not one of the choices; did you"},
    {LISTENER("'tls': []"), "listen[0].tls: it is empty"},
    {LISTENER("'tls': [{'cert': 'cert.pem'}]"), "listen[0].tls[0]: 'key' is missing"},
    {LISTENER("'tls': [{'cert': 'gone.pem', 'key': 'key.pem'}]"),
     "listen[0].tls[0].cert: cannot read '/etc/sluice/gone.pem': No such file or directory"},
    {"'allow': ['::1', '10.0.0.0/33']", "allow[1]: '10.0.0.0/33' needs a prefix length from 0 to"},
    {"'allow': 'unix'", "allow[0]: 'unix' is not an address or prefix"},
    {"'trusted_proxies': ['file:broken.txt']",
     "trusted_proxies[0]: /etc/sluice/broken.txt: line 2: '192.0.2' is not an address"},

    {ON_ROUTE("'per': 'address', 'kind': 'fixed', 'rate': 'ten/min'"),
     "routes[0].limits.x.rate: 'ten/min' is not a rate; write it like '10/min' or '1/15s'"},
    {ON_ROUTE("'per': 'address', 'kind': 'fixed', 'rate': '0/min'"),
     "routes[0].limits.x.rate: '0/min' allows nothing"},
    {ON_ROUTE("'per': 'address', 'kind': 'fixed'"),
     "routes[0].limits.x: 'rate' is missing; add 'rate': '10/min'"},
    {ON_ROUTE("'per': 'ip'"), "routes[0].limits.x.per: 'ip' is not one of the choices; use "
                              "'address', 'key', 'account', 'header:NAME' or 'all'"},
    {ON_ROUTE("'per': 'header'"), "routes[0].limits.x.per: 'header' does not name a header"},
    {ON_ROUTE("'per': 'header:A B'"), "routes[0].limits.x.per: 'header:A B' does not name a"},
    {ON_ROUTE(FIXED ", 'burst': 9"), "routes[0].limits.x.burst: only a bucket has a burst"},
    {ON_ROUTE(FIXED ", 'count_status': [404, 4040]"),
     "routes[0].limits.x.count_status[1]: 4040 is not a whole number from 100 to 599"},
    {ON_ROUTE(FIXED ", 'count_status': []"), "routes[0].limits.x.count_status: it is empty"},
    {ROUTE("'limits': {'x': " LIMIT("rolling", "5/month") "}"),
     "routes[0].limits.x.rate: only a fixed window follows the calendar month; write '5/30d'"},
    {ROUTE("'limits': {" FIXED "}"), "routes[0].limits: each limit needs a name"},
    {ROUTE("'limits': {'@rejections': {" FIXED "}}"), "routes[0].limits.@rejections: a limit"},
    {ROUTE("'limits': {'x': {" FIXED "}, 'x ': {" FIXED "}}"), "routes[0].limits: 'x ' is rep"},
    {"'routes': [{'match': '/a', 'limits': {'x': {" FIXED "}}},"
     "{'match': '/b', 'limits': {'X': " LIMIT("fixed", "5/h") "}}]",
     "routes[1].limits.X: fixed '5/h' cannot share a counter with fixed '5/min' in routes[0]"},
    {"'routes': [{'match': '/a', 'limits': {'x': {" FIXED "}}},"
     "{'match': '/b', 'limits': {'x': " LIMIT("rolling", "5/min") "}}]",
     "routes[1].limits.x: rolling '5/min' cannot share a counter with fixed"},

    {"'routes': [{}]", "routes[0]: 'match' is missing"},
    {MATCH("api/create"), "routes[0].match: 'api/create' is not a path, or a method and a path"},
    {MATCH("PSOT /a"), "routes[0].match: 'PSOT' is not a method; did you mean 'POST'?"},
    {MATCH("/a/**/b"), "routes[0].match: '/a/**/b' goes on after '**'"},
    {MATCH("/a*"), "routes[0].match: '/a*' has '*' inside a segment"},
    {MATCH("/links/:id"), "routes[0].match: '/links/:id' names a parameter"},
    {MATCH("/links/{id}"), "routes[0].match: '/links/{id}' names a parameter"},
    {MATCH("/a?b=c"), "routes[0].match: '/a?b=c' has a query; move it to 'query'"},
    {MATCH("/a/../b"), "routes[0].match: '/a/../b' can match no request"},
    {ROUTE("'host': '*.example.com'"), "routes[0].host: '*.example.com' is not one host"},
    {ROUTE("'query': {'a': 1}"), "routes[0].query.a: 1 is not a string"},
    {ROUTE("'auth': true"), "routes[0].auth: true is not a keyword; write it like 'required'"},
    {ROUTE("'auth': 'optional'"), "routes[0].auth: 'optional' puts callers without a key on the"},
    {PRO ROUTE("'plans': 'pro'"), "routes[0].plans: this route asks for no key"},
    {PRO ROUTE("'charge': 'day'"), "routes[0].charge: this route asks for no key"},
    {PRO ROUTE("'auth': 'required', 'plans': ['por']"),
     "routes[0].plans[0]: 'por' is not a plan in this file; did you mean 'pro'?"},
    {PRO ROUTE("'auth': 'required', 'charge': ['dya']"),
     "routes[0].charge: 'dya' is not a limit of any plan; did you mean 'day'?"},
    {ROUTE("'cost': 6, 'limits': {'x': {" FIXED "}}"),
     "routes[0].cost: 6 can never pass the limit 'x', which holds 5"},
    {PRO ROUTE("'auth': 'required', 'cost': 6"),
     "routes[0].cost: 6 can never pass the limit 'day' of the plan pro, which holds 5"},

    {"'plans': {'pro': {}, 'pro ': {}}", "plans: 'pro ' is repeated"},
    {"'plans': {'a\\u001b[2J': {}}", "plans.a\\x1b[2J: a plan"},
    {HEADERS("'A B': 'c'"), "plans.pro.upstream_headers.A B: 'A B' is not a header"},
    {HEADERS("'A': 'b\\r\\nC: d'"), "plans.pro.upstream_headers.A: a header"},
    {HEADERS("'content-length': '0'"), "plans.pro.upstream_headers.content-length: Sluice manages"},
    {HEADERS("'Sluice_Plan': 'a'"), "plans.pro.upstream_headers.Sluice_Plan: Sluice manages"},

    {"'keys': {'from': ['header']}", "keys.from[0]: 'header' is not bearer, header:NAME"},
    {"'keys': {'unknown': 'free'}", "keys.unknown: 'free' is not a plan in this file"},
    {"'keys': {'lookup': 'a:1/key'}", "keys.lookup: the value is not an http or https URL"},
    {"'keys': {'lookup': 'http://a/b\\r\\nC: d'}", "keys.lookup: the value is not an http"},
    {"'cors': {'origins': ['a.example']}", "cors.origins[0]: 'a.example' is not '*', or a scheme"},
    {"'cors': {'origins': ['https://a/b']}", "cors.origins[0]: 'https://a/b' is not"},
    {"'escalate': {'ban': '2h', 'max_ban': '1h'}", "escalate: 'max_ban' is shorter than 'ban'"},
    {"'escalate': {'rate': '5/month'}", "escalate.rate: '5/month' is not a steady rate"},

    {"'redis': {}", "redis: 'url' is missing"},
    {"'redis': {'sentinels': 'a:1'}", "redis: 'sentinels' needs the name"},
    {"'redis': {'url': 'redis://a', 'master': 'm'}", "redis: 'master' needs sentinels"},
    {"'redis': {'sentinels': 'a:1', 'master': 'm', 'cluster': true}", "redis: a Cluster has no"},
    {"'redis': {'url': 'redis://a', 'prefix': '{a}'}", "redis.prefix: the value is not free of"},
    {"'redis': {'url': 'rediss://a', 'ca': 'empty.txt'}", "redis.ca: '/etc/sluice/empty.txt' is"},
    {"'kernel': {'interfaces': 'eth0'}", "kernel: no listener faces the network"},
    {"'kernel': {'interfaces': ['a', 'a']}", "kernel.interfaces: 'a' is repeated"},
    {"'kernel': {'interfaces': 'a, b'}", "kernel.interfaces: 'a, b' is not the name of one"},
    {"'kernel': {'ports': [65536]}", "kernel.ports[0]: 65536 is not a whole number from 1 to"},
    {"'kernel': {'limits': {'newcomers': {'burst': 5}}}",
     "kernel.limits.newcomers: this limit has"},
};

#define DECIDES "'listen': {'address': 'a:1', 'mode': 'decide'}, 'trusted_proxies': '::1', "

static const struct row warnings[] = {
    {DECIDES ON_ROUTE(FIXED ", 'count_status': 404"),
     "routes[0].limits.x: a decide listener never sees the upstream"},
    {DECIDES "'plans': {'a': {'limits': {'x': {" FIXED
             ", 'count_status': 404}}}}, " ROUTE("'auth': 'required'"),
     "plans.a.limits.x: a decide listener never sees the upstream"},
    {DECIDES "'plans': {'a': {}}, 'keys': {'unknown': 'a'}, " ROUTE("'auth': 'required'"),
     "keys.unknown: a decide listener never sees the upstream"},
    {ON_ROUTE("'per': 'key', 'kind': 'fixed', 'rate': '5/min'"),
     "routes[0].limits.x: the route reads no key, so this limit counts addresses"},
    {"'plans': {'a': {}}, 'routes': [{'match': '/**'}]", "plans: no route has 'auth'"},
    {"'routes': [{'match': '/v1/**'}, {'match': 'POST /v1/*/x'}]",
     "routes[1]: 'POST /v1/*/x' is never reached, since routes[0] (/v1/**) comes first"},
    {ROUTE("'auth': 'required'"), "routes[0]: the file has no plans, so every key gets 403"},
    {"'plans': {'guest': {}, 'pro': {}}, " ROUTE("'auth': 'optional', 'plans': 'pro'"),
     "routes[0]: 'plans' leaves out 'guest', so callers without a key get 403"},
    {"'routes': [{'match': '/a', 'limits': {'x': {" FIXED "}}},"
     "{'match': '/b', 'limits': {'x': {'per': 'all', 'kind': 'fixed', 'rate': '5/min'}}}]",
     "routes[1].limits.x: its 'per' differs from that in routes[0], so they count apart"},
    {ON_ROUTE(FIXED ", 'message': 'in {wiat}'"), "routes[0].limits.x.message: {wiat} is sent as"},
    {"'allow': 'file:empty.txt'", "allow[0]: '/etc/sluice/empty.txt' lists no address"},
};

static void assert_says(const char *text, const char *wanted)
{
    struct slice rest = slice_of(text);
    bool agrees = slice_skip_fold(&rest, SLICE(CONFIGURATION_PATH ": "));

    for (size_t i = 0; agrees && wanted[i]; i++)
        agrees = rest.data[i] == (wanted[i] == '\'' ? '"' : wanted[i]);
    if (!agrees)
        fail_msg("got: %s\nwanted: %s", text, wanted);
}

static struct error error_of(const char *fields)
{
    const struct policy *policy = NULL;
    struct error error = {0};

    if (configuration_load_fields(fields, &policy, &error) == 0)
        fail_msg("it loaded: %.200s", fields);
    assert_null(policy);
    return error;
}

static void an_error_names_the_file_the_place_and_the_cause(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        struct error error = error_of(errors[i].fields);

        assert_says(error.text, errors[i].message);
    }
}

static void what_is_allowed_but_unlikely_loads_with_a_warning(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(warnings); i++) {
        const struct policy *policy = configuration_of(warnings[i].fields);

        assert_int_equal(policy->warning_count, 1);
        assert_says(policy->warnings[0], warnings[i].message);
        policy_release(policy);
    }
}

static void no_error_shows_a_secret(UNUSED void **state)
{
    static const char *const rows[] = {
        "'redis': 'redis://:hunter2@a'",
        "'redis': {'url': ['redis://:hunter2@a']}",
        "'redis': {'url': 'redis://:hunter2@a' 'cluster': true}",
        "'redis': {'url': 'redis://:hunter2\\q@a'}",
        "'redis': {'password': 'hunter2'}",
        "'redis': {'redis://:hunter2@a': true}",
        "'redis': {'cluster': 'redis://:hunter2@a'}",
        "'redis': {'on_failure': 'redis://:hunter2@a'}",
        "'keys': {'lookup': 'https://me:hunter2@a/key'}",
        "'plans': {'pro': {'upstream_headers': {'Authorization': 'hunter2\\nx'}}}",
        "'listen': {'address': 'a:1', 'tls': {'cert': 'cert.pem', 'key': '-----BEGIN hunter2'}}",
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error = error_of(rows[i]);

        assert_null(strstr(error.text, "hunter2"));
    }
}

/* Writes `count` items, each with its number between `before` and `after`. */
struct counted {
    const char *start;
    const char *before;
    const char *after;
    const char *end;
    size_t most;
};

static const char *write_counted(struct buffer *text, const struct counted *row, size_t count)
{
    text->length = 0;
    buffer_append(text, slice_of(row->start));
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "%s%s%zu%s", i ? "," : "", row->before, i + 1, row->after);
    buffer_append(text, slice_of(row->end));
    return buffer_string(text);
}

static void counts_load_up_to_their_limit_and_no_further(UNUSED void **state)
{
    static const struct counted rows[] = {
        {"'routes': [", "{'match': '/", "'}", "]", 10000},
        {"'plans': {", "'p", "': {}", "}", 1000},
        {"'plans': {'p': {'limits': {", "'x", "': {" FIXED "}", "}}}", 8},
        {"'plans': {", "'p", "': {'upstream_headers': {'A': 1}}", "}", 1000},
        {"'plans': {'p': {'upstream_headers': {", "'H", "': 1", "}}}", 32},
        {"'routes': [", "{'match': '/', 'upstream': 'a:", "'}", "]", 1000},
        {"'routes': [{'match': '", "/", "", "'}]", 32},
        {"'kernel': {'ports': [", "", "", "]}", 64},
        {"'upstream': 'b:1', 'listen': [", "'a:", "'", "]", 64},
    };
    CLEANUP(buffer_free) struct buffer text = {0};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char most[NUMBER_TEXT_MAX + 1] = {0};

        policy_release(configuration_of(write_counted(&text, &rows[i], rows[i].most)));

        struct error error = error_of(write_counted(&text, &rows[i], rows[i].most + 1));
        assert_non_null(strstr(error.text, number_format(rows[i].most, most).data));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_names_the_file_the_place_and_the_cause),
        cmocka_unit_test(what_is_allowed_but_unlikely_loads_with_a_warning),
        cmocka_unit_test(no_error_shows_a_secret),
        cmocka_unit_test(counts_load_up_to_their_limit_and_no_further),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
