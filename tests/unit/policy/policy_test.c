#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "support/configuration.h"

#define WINDOW(per, rate)                                                                          \
    "{'limits': {'x': {'per': '" per "', 'kind': 'fixed', 'rate': '" rate "'}}"
#define PLAN(name, per, rate) "'" name "': " WINDOW(per, rate) "}"
#define ROUTE(per, rate) "'routes': [" WINDOW(per, rate) ", 'match': '/'}]"
#define BUCKET(path, burst)                                                                        \
    "{'match': '" path "', 'limits': {'x': {'per': 'all', 'kind': 'bucket', 'rate': '1/s', "       \
    "'burst': " burst "}}}"

static void the_examples_load_without_a_warning(UNUSED void **state)
{
    static const char *const paths[] = {"examples/endpoints.json", "examples/quota.json",
                                        "examples/tiers.json", "examples/guessing.json"};

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const struct policy *policy = NULL;
        struct error error;

        assert_int_equal(policy_load(&(struct policy_source){.path = paths[i]}, &policy, &error),
                         0);
        assert_int_equal(policy->warning_count, 0);
        assert_int_equal(policy->state_dir[0], '/');
        assert_non_null(strstr(policy->state_dir, "/examples/state"));
        policy_release(policy);
    }
}

static void what_is_left_out_has_its_default(UNUSED void **state)
{
    const struct policy *policy = configuration_of("'routes': [{'match': '/'}]");

    assert_string_equal(policy->control.host, "/var/lib/sluice/control.sock");
    assert_true(policy->workers >= 1);
    assert_int_equal(policy->ipv6_prefix, 64);
    assert_int_equal(policy->max_counters, 4000000);
    assert_false(policy->shadow || policy->has_monitor || policy->redis.enabled ||
                 policy->refusal_log || policy->keys.has_lookup || policy->keys.unknown);
    assert_int_equal(policy->keys.from[0].place, KEY_BEARER);
    assert_string_equal(policy->keys.from[1].name.data, "X-API-Key");
    assert_true(policy->counts_rejections && policy->escalate.enabled);
    assert_memory_equal(&policy->rejections.rule,
                        &((struct limit_rule){LIMIT_FIXED, {20, 60}, 20, 0}),
                        sizeof(struct limit_rule));
    assert_memory_equal(&policy->escalate.rule,
                        &((struct limit_rule){LIMIT_BUCKET, {50, 1}, 2000, 0}),
                        sizeof(struct limit_rule));
    assert_int_equal(policy->escalate.ban_s, 30);
    assert_int_equal(policy->escalate.max_ban_s, 3600);
    assert_int_equal(policy->routes[0].cost, 1);
    assert_int_equal(policy->routes[0].auth, AUTH_NONE);
    assert_int_equal(policy->routes[0].reply, REPLY_PLAIN);
    assert_true(policy->routes[0].charges_all);
    policy_release(policy);
}

static void paths_start_at_the_files_folder(UNUSED void **state)
{
    const struct policy *policy = configuration_of(
        "'listen': [{'address': 'unix:in.sock', 'tls': {'cert': 'cert.pem', 'key': './key.pem'}}],"
        "'upstream': 'unix:/run/app.sock', 'state_dir': 'state', 'refusal_log': 'refused.jsonl',"
        "'redis': {'url': 'unix:redis.sock', 'ca': 'cert.pem'}");

    assert_string_equal(policy->listeners[0].address.host, "/etc/sluice/in.sock");
    assert_string_equal(policy->listeners[0].tls[0].key_path, "/etc/sluice/key.pem");
    assert_string_equal(policy->listeners[0].tls[0].cert_pem.data, "a certificate");
    assert_string_equal(policy->upstreams[0].servers[0].host, "/run/app.sock");
    assert_string_equal(policy->control.host, "/etc/sluice/state/control.sock");
    assert_string_equal(policy->refusal_log, "/etc/sluice/refused.jsonl");
    assert_string_equal(policy->redis.url, "unix:/etc/sluice/redis.sock");
    assert_string_equal(policy->redis.ca_pem.data, "a certificate");
    policy_release(policy);
}

static void case_and_stray_spaces_change_nothing(UNUSED void **state)
{
    const struct policy *policy = configuration_of(
        "' Plans ': {'Guest': {'LIMITS': {' per-Minute': {'Per': ' Header: X-Team ', 'Kind': "
        "'ROLLING', 'Rate': '10 / Minute', 'shadow': 'True', 'message': 'in {Wait}'}}}},"
        "'Routes': {'Match': ' post   /A ', 'Auth': 'Optional ', 'Plans': 'GUEST', "
        "'Charge': 'PER-minute', 'Cost': '2'}");
    const struct limit *limit = &policy->guest->limits.items[0];

    assert_ptr_equal(policy_find_plan(policy, SLICE("gUEST")), policy->routes[0].plans[0]);
    assert_null(policy_find_plan(policy, SLICE("guess")));
    assert_string_equal(limit->counter.data, "per-minute");
    assert_string_equal(limit->quota_remaining_header.data, "RateLimit-Remaining-Per-Minute");
    assert_string_equal(limit->header.data, "X-Team");
    assert_string_equal(limit->message.data, "in {wait}");
    assert_true(limit->per == PER_HEADER && limit->rule.kind == LIMIT_ROLLING && limit->shadow);
    assert_string_equal(policy->routes[0].label.data, "POST /A");
    assert_int_equal(policy->routes[0].cost, 2);
    policy_release(policy);
}

static void times_sizes_and_addresses_are_read_as_written(UNUSED void **state)
{
    const struct policy *policy = configuration_of(
        "'http': {'idle_timeout': '1m30s', 'max_header_bytes': '64KB', 'max_body_bytes': '5 GiB'},"
        "'cors': {'origins': ['HTTPS://App.example:443/', 'http://a:8080']},"
        "'keys': {'from': ['cookie:k', 'query:api key'], 'lookup': 'https://keys.example?v=1'},"
        "'escalate': {'ban': '2h'}, 'rejections': false");

    assert_int_equal(policy->http.idle_timeout_ms, 90000);
    assert_int_equal(policy->http.header_timeout_ms, 15000);
    assert_int_equal(policy->http.max_header_bytes, 65536);
    assert_int_equal(policy->http.max_body_bytes, UINT64_C(5) << 30);
    assert_string_equal(policy->cors_origins[0].data, "https://app.example");
    assert_string_equal(policy->cors_origins[1].data, "http://a:8080");
    assert_true(policy->keys.from[0].place == KEY_COOKIE && policy->keys.lookup_tls);
    assert_string_equal(policy->keys.from[1].name.data, "api key");
    assert_int_equal(policy->keys.lookup_server.port, 443);
    assert_string_equal(policy->keys.lookup_target.data, "/?v=1");
    assert_int_equal(policy->escalate.max_ban_s, 7200);
    assert_false(policy->counts_rejections);
    policy_release(policy);
}

static void the_kernel_guards_the_ports_that_face_the_network(UNUSED void **state)
{
    const struct policy *policy = configuration_of(
        "'listen': ['127.0.0.1:1', '[::1]:2', 'localhost:3', 'unix:s', '[::]:443', '192.0.2.1:80',"
        "'192.0.2.2:80'], 'upstream': 'a:1', 'kernel': {'interfaces': 'eth0', 'mode': 'tc',"
        "'limits': {'packets': false, 'connections': {'burst': 9}}}");
    const struct kernel_policy *kernel = &policy->kernel;

    assert_int_equal(kernel->port_count, 2);
    assert_memory_equal(kernel->ports, ((uint16_t[]){443, 80}), 2 * sizeof(uint16_t));
    assert_int_equal(kernel->mode, ATTACH_TC);
    assert_true(kernel->limits[0].is_set && kernel->limits[0].burst == 9);
    assert_true(kernel->limits[1].is_off);
    assert_false(kernel->limits[2].is_set || kernel->limits[2].is_off);
    policy_release(policy);
}

static void deciding_needs_no_upstream(UNUSED void **state)
{
    const struct policy *policy = configuration_of(
        "'listen': {'address': 'unix:s', 'mode': 'decide'}, 'trusted_proxies': 'unix'");

    assert_true(policy->listeners[0].decide && policy->trusts_unix);
    assert_int_equal(policy->upstreams[0].count, 0);
    policy_release(policy);
}

static void overlapping_prefixes_of_both_families_are_all_found(UNUSED void **state)
{
    static const char *const inside[] = {"10.0.0.0", "10.255.255.255", "198.51.100.7",
                                         "::1",      "::1:0:0:0",      "2001:db8:ffff::1"};
    static const char *const outside[] = {"9.255.255.255", "11.0.0.0", "0.0.0.0", "2001:db9::"};
    const struct policy *policy = configuration_of(
        "'trusted_proxies': ['10.1.0.0/16', '::/8', '10.0.0.0/8', '10.0.0.0', 'file:proxies.txt']");
    struct address address;

    assert_int_equal(policy->trusted_proxies.count, 4);
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_true(address_parse(slice_of(inside[i]), &address) &&
                    prefix_set_contains(&policy->trusted_proxies, &address));
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_true(address_parse(slice_of(outside[i]), &address) &&
                    !prefix_set_contains(&policy->trusted_proxies, &address));
    policy_release(policy);
}

static void windows_that_one_subject_meets_in_turn_get_their_own_counters(UNUSED void **state)
{
    static const char *const rows[][2] = {
        {"'plans': {" PLAN("a", "account", "5/min") "," PLAN("b", "account", "9/h") "}", "x"},
        {"'plans': {" PLAN("a", "address", "5/min") "," PLAN("b", "address", "9/min") "}", "x"},
        {"'plans': {" PLAN("a", "address", "5/min") "," PLAN("b", "key", "9/h") "}", "x"},
        {"'plans': {" PLAN("a", "address", "5/min") "," PLAN("b", "address", "9/h") "}", "x@60"},
        {"'plans': {" PLAN("a", "all", "5/month") "," PLAN("b", "all", "9/h") "}", "x@month"},
        {"'plans': {" PLAN("guest", "key", "5/min") "," PLAN("b", "address", "9/h") "}", "x@60"},
        {"'plans': {" PLAN("a", "key", "5/min") "}, " ROUTE("key", "9/h"), "x@60"},
        {"'plans': {" PLAN("a", "address", "5/min") "}, " ROUTE("header:A", "9/h"), "x@60"},
        {"'plans': {" PLAN("a", "key", "5/min") "}, " ROUTE("key", "9/min"), "x"},
        {"'plans': {" PLAN("a", "key", "5/min") "}, " ROUTE("all", "9/h"), "x"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct policy *policy = configuration_of(rows[i][0]);

        assert_string_equal(policy->plans[0].limits.items[0].counter.data, rows[i][1]);
        if (policy->route_count)
            assert_string_equal(policy->routes[0].limits.items[0].counter.data, "x");
        policy_release(policy);
    }
}

static void a_shared_bucket_holds_the_largest_burst(UNUSED void **state)
{
    const struct policy *policy =
        configuration_of("'routes': [" BUCKET("/a", "2") "," BUCKET("/b", "10") "]");

    assert_int_equal(policy->routes[0].limits.items[0].rule.reserve, 8);
    assert_int_equal(policy->routes[1].limits.items[0].rule.reserve, 0);
    policy_release(policy);
}

static void a_limit_that_is_not_charged_puts_no_cap_on_cost(UNUSED void **state)
{
    const struct policy *policy = configuration_of(
        "'plans': {" PLAN("a", "key", "5/min") "}, 'routes': [{'match': '/', "
                                               "'auth': 'required', 'cost': 6, 'charge': []}]");

    assert_false(policy->routes[0].charges_all);
    policy_release(policy);
}

static void every_route_has_a_label_of_its_own(UNUSED void **state)
{
    static const char *const labels[] = {"GET a.example/x?a=1&b=2", "/y, /1", "/y, /2", "/z",
                                         "/z #2"};
    const struct policy *policy = configuration_of(
        "'routes': [{'match': ['GET /x', '/w'], 'host': 'a.example.:80', 'query': {'b': '2', "
        "'a': '1'}}, {'match': ['/y', '/1']}, {'match': ['/y', '/2']}, {'match': '/z'}, "
        "{'match': '/z'}]");

    for (size_t i = 0; i < COUNT_OF(labels); i++)
        assert_string_equal(policy->routes[i].label.data, labels[i]);
    policy_release(policy);
}

static void a_reload_names_only_the_fields_that_need_a_restart(UNUSED void **state)
{
    static const char *const rows[][2] = {
        {"'shadow': true, 'allow': '::1', 'kernel': {'ports': 80}", ""},
        {"'listen': '127.0.0.1:8080', 'upstream': 'a:1'", ""},
        {"'listen': 'b:1', 'upstream': 'a:1', 'state_dir': '/s'", "listen, state_dir, control"},
        {"'redis': {'url': 'redis://a'}, 'kernel': {'mode': 'tc'}", "redis, kernel.mode"},
    };
    const struct policy *running = configuration_of("");

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        CLEANUP(buffer_free) struct buffer names = {0};
        const struct policy *loaded = configuration_of(rows[i][0]);

        policy_list_restart_fields(running, loaded, &names);
        assert_string_equal(buffer_string(&names), rows[i][1]);
        policy_release(loaded);
    }
    policy_release(running);
}

static void a_policy_lasts_until_its_last_reference(UNUSED void **state)
{
    const struct policy *policy = configuration_of("");

    policy_release(policy_retain(policy));
    assert_string_equal(policy->path, CONFIGURATION_PATH);
    policy_release(policy);
    policy_release(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_load_without_a_warning),
        cmocka_unit_test(what_is_left_out_has_its_default),
        cmocka_unit_test(paths_start_at_the_files_folder),
        cmocka_unit_test(case_and_stray_spaces_change_nothing),
        cmocka_unit_test(times_sizes_and_addresses_are_read_as_written),
        cmocka_unit_test(the_kernel_guards_the_ports_that_face_the_network),
        cmocka_unit_test(deciding_needs_no_upstream),
        cmocka_unit_test(overlapping_prefixes_of_both_families_are_all_found),
        cmocka_unit_test(windows_that_one_subject_meets_in_turn_get_their_own_counters),
        cmocka_unit_test(a_shared_bucket_holds_the_largest_burst),
        cmocka_unit_test(a_limit_that_is_not_charged_puts_no_cap_on_cost),
        cmocka_unit_test(every_route_has_a_label_of_its_own),
        cmocka_unit_test(a_reload_names_only_the_fields_that_need_a_restart),
        cmocka_unit_test(a_policy_lasts_until_its_last_reference),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
