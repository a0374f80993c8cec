/* Who is asking: addresses, proxies, bans, allows and escalation. */
#include <stdio.h>

#include "base/metrics.h"
#include "support/gate_site.h"

#define PROXY "10.0.0.1"
#define TRUST "'trusted_proxies': ['10.0.0.0/8', 'unix'],"
#define ROUTES                                                                                     \
    "'routes': ["                                                                                  \
    "{'match': '/one', 'limits': {'one': {'per': 'address', 'kind': 'fixed', 'rate': '1/day'}}},"  \
    "{'match': '/all', 'limits': {'all': {'per': 'all', 'kind': 'fixed', 'rate': '1/day'}}},"      \
    "{'match': '/key', 'auth': 'required', 'reply': 'bucket'}]"
#define ESCALATE "'escalate': {'rate': '1/s', 'burst': 5, 'ban': '30s', 'max_ban': '100s'},"

static void untrusted_peer_cannot_choose_its_address(void **state UNUSED)
{
    uint64_t before = metric_total(METRIC_UNTRUSTED_FORWARDING);

    site_open_example("endpoints");
    for (int i = 1; i <= 11; i++) {
        char header[64];

        snprintf(header, sizeof header, "X-Forwarded-For: 198.51.100.%d", i);
        assert_int_equal(ASK("POST /api/create", .headers = {header}).status, i < 11 ? 200 : 429);
    }
    assert_int_equal(metric_total(METRIC_UNTRUSTED_FORWARDING) - before, 11);
}

static void client_is_the_last_entry_that_is_not_a_proxy(void **state UNUSED)
{
    static const char *const rows[][2] = {
        {"203.0.113.9, 198.51.100.7, 10.0.0.2", "198.51.100.7"},
        {"198.51.100.7:50001", "198.51.100.7"},
        {"[2001:db8::1]:443", "2001:db8::1"},
        {"[2001:db8::1]", "2001:db8::1"},
        {"2001:DB8::1", "2001:db8::1"},
        {"::ffff:198.51.100.7", "198.51.100.7"},
        {"junk,\t198.51.100.7 ,10.0.0.2:80", "198.51.100.7"},
        {"10.0.0.3, 10.0.0.2", "10.0.0.3"},
        {"203.0.113.9, unknown", PROXY},
        {"203.0.113.9, unknown, 10.0.0.2", PROXY},
        {"203.0.113.9,", PROXY},
        {"203.0.113.9, , 10.0.0.2", PROXY},
        {"198.51.100.7:", PROXY},
        {"198.51.100.7:http", PROXY},
        {"[2001:db8::1", PROXY},
        {"[2001:db8::1]x", PROXY},
        {"", PROXY},
    };

    site_open(TRUST ROUTES);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char header[128];

        snprintf(header, sizeof header, "X-Forwarded-For: %s", rows[i][0]);
        assert_forwarded(ASK("GET /", .from = PROXY, .headers = {header}), "X-Forwarded-For",
                         rows[i][1]);
    }
}

static void repeated_headers_read_as_one_list(void **state UNUSED)
{
    site_open(TRUST ROUTES);
    assert_string_equal(
        ASK("GET /", .from = PROXY,
            .headers = {"X-Forwarded-For: 203.0.113.9", "X-Forwarded-For: 198.51.100.7",
                        "X-Forwarded-For: 10.1.1.1"})
            .client,
        "198.51.100.7");
}

static void unix_peer_is_believed_only_if_trusted(void **state UNUSED)
{
    struct probe probe = {"GET /", "unix", .headers = {"X-Forwarded-For: 198.51.100.7"}};

    site_open(ROUTES);
    assert_forwarded(site_ask(&probe), "X-Forwarded-For", "(none)");
    site_reload(TRUST ROUTES);
    assert_forwarded(site_ask(&probe), "X-Forwarded-For", "198.51.100.7");
}

static void ipv6_network_is_one_client(void **state UNUSED)
{
    site_open_example("endpoints");
    for (int i = 1; i <= 13; i++) {
        char address[ADDRESS_TEXT_MAX];

        snprintf(address, sizeof address, "2001:db8:0:1:%d::1", i);
        assert_int_equal(ASK("POST /api/unlock", .from = address).status, i < 13 ? 200 : 429);
    }
    assert_forwarded(ASK("POST /api/unlock", .from = "2001:db8:0:2::7"), "X-Forwarded-For",
                     "2001:db8:0:2::7");
}

static void ipv6_prefix_sets_the_size_of_a_client(void **state UNUSED)
{
    site_open("'ipv6_prefix': 48," ROUTES);
    assert_int_equal(PASSES(1, "GET /one", .from = "2001:db8:0:1::1"), 1);
    assert_int_equal(PASSES(1, "GET /one", .from = "2001:db8:0:2::1"), 0);
    assert_int_equal(PASSES(1, "GET /one", .from = "2001:db8:1::1"), 1);
}

static void allow_exempts_from_bans_and_address_limits_alone(void **state UNUSED)
{
    site_open("'allow': ['198.51.100.7']," ROUTES);
    site_put_access(ACCESS_BAN, "198.51.100.0/24", 0);
    site_put_access(ACCESS_ALLOW, "198.51.100.9", 0);
    assert_int_equal(PASSES(5, "GET /one", .from = "198.51.100.7"), 5);
    assert_int_equal(PASSES(5, "GET /one", .from = "198.51.100.9"), 5);
    assert_int_equal(PASSES(5, "GET /one", .from = "198.51.100.8"), 0);
    assert_int_equal(PASSES(5, "GET /all", .from = "198.51.100.7"), 1);
    PASSES(30, "GET /key", .from = "198.51.100.7");
    assert_int_equal(ASK("GET /key", .from = "198.51.100.7").status, 401);
}

static void ban_refuses_every_path_and_closes_until_it_ends(void **state UNUSED)
{
    site_open(ROUTES);
    site_put_access(ACCESS_BAN, SITE_CLIENT, 30);
    site_set_time(0.5);

    struct answer refusal = ASK("GET /unrouted");
    assert_int_equal(refusal.status, 429);
    assert_true(refusal.closes);
    assert_header(refusal, "Retry-After", "30");
    assert_non_null(strstr(refusal.body, "\"code\":\"address_banned\""));
    assert_non_null(strstr(ASK("GET /key").body, "\"code\":\"ADDRESS_BANNED\""));
    assert_int_equal(PASSES(3, "GET /one"), 0);
    site_set_time(30);
    assert_int_equal(PASSES(3, "GET /one"), 1);
}

static void ban_without_an_end_asks_for_a_day(void **state UNUSED)
{
    site_open(ROUTES);
    site_put_access(ACCESS_BAN, SITE_CLIENT, 0);
    assert_header(ASK("GET /"), "Retry-After", "86400");
}

static void ban_behind_a_proxy_keeps_the_proxys_connection(void **state UNUSED)
{
    site_open(TRUST ROUTES);
    site_put_access(ACCESS_BAN, "198.51.100.7", 30);

    struct answer refusal =
        ASK("GET /", .from = PROXY, .headers = {"X-Forwarded-For: 198.51.100.7"});
    assert_int_equal(refusal.problem, PROBLEM_BANNED);
    assert_false(refusal.closes);
    assert_int_equal(
        PASSES(1, "GET /", .from = PROXY, .headers = {"X-Forwarded-For: 198.51.100.8"}), 1);
}

static bool is_banned(const char *address)
{
    return ASK("GET /unrouted", .from = address).problem == PROBLEM_BANNED;
}

static void default_escalation_bans_at_two_thousand_refusals(void **state UNUSED)
{
    site_open(ROUTES);
    assert_int_equal(PASSES(2000, "GET /one"), 1);
    assert_false(is_banned(SITE_CLIENT));
    assert_int_equal(ASK("GET /one").problem, PROBLEM_OVER_LIMIT);
    assert_header(ASK("GET /unrouted"), "Retry-After", "30");
    assert_false(is_banned("203.0.113.2"));
}

static void slow_retries_are_never_banned(void **state UNUSED)
{
    site_open(ESCALATE ROUTES);
    for (int second = 0; second < 100; second++) {
        site_set_time(second);
        ASK("GET /one");
    }
    assert_false(is_banned(SITE_CLIENT));
}

static void repeat_bans_double_up_to_the_longest(void **state UNUSED)
{
    static const int64_t lengths_s[] = {30, 60, 100, 100};

    site_open(ESCALATE ROUTES);
    for (size_t i = 0; i < COUNT_OF(lengths_s); i++) {
        site_set_time(1000.0 * (double)i);
        PASSES(6, "GET /one");
        assert_int_equal(ASK("GET /unrouted").retry_after_s, lengths_s[i]);
    }
}

static void requests_during_a_ban_do_not_bring_on_the_next(void **state UNUSED)
{
    site_open(ESCALATE ROUTES);
    PASSES(6, "GET /one");
    site_set_time(29.9);
    PASSES(100, "GET /one");
    site_set_time(30);
    PASSES(4, "GET /one");
    assert_false(is_banned(SITE_CLIENT));
}

static void rejections_and_malformed_requests_escalate(void **state UNUSED)
{
    site_open(ESCALATE ROUTES);
    PASSES(3, "GET /key", .from = "2001:db8::1");
    PASSES(2, "GET /", .from = "2001:db8::2", .failure = PROBLEM_MALFORMED);
    assert_true(is_banned("2001:db8::3"));
}

static void refusals_that_are_not_the_callers_doing_are_not_counted(void **state UNUSED)
{
    site_open(ESCALATE ROUTES);
    assert_int_equal(PASSES(20, "GET /all"), 1);
    PASSES(20, "GET /", .failure = PROBLEM_UPSTREAM_UNAVAILABLE);
    PASSES(20, "GET /", .failure = PROBLEM_TOO_MANY_CONNECTIONS);
    PASSES(20, "GET /", .upstream_status = 429);
    assert_false(is_banned(SITE_CLIENT));
}

static void loopback_proxies_and_unix_peers_are_never_banned(void **state UNUSED)
{
    static const char *const peers[] = {"127.0.0.9", "::1", PROXY, "unix", "198.51.100.7"};

    site_open("'allow': ['198.51.100.7']," ESCALATE TRUST ROUTES);
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        PASSES(20, "GET /key", .from = peers[i]);
        assert_false(is_banned(peers[i]));
    }
    site_reload(ESCALATE ROUTES);
    assert_false(is_banned("198.51.100.7"));
}

static void escalation_can_be_turned_off(void **state UNUSED)
{
    site_open("'escalate': false," ROUTES);
    PASSES(2100, "GET /one");
    assert_false(is_banned(SITE_CLIENT));
}

static void shadow_mode_only_reports_a_ban(void **state UNUSED)
{
    site_open("'shadow': true," ESCALATE ROUTES);
    assert_int_equal(PASSES(5, "GET /one"), 5);
    assert_int_equal(ASK("GET /one").shadowed, PROBLEM_BANNED);
    site_reload(ESCALATE ROUTES);
    assert_false(is_banned(SITE_CLIENT));
}

static void dry_run_without_an_address_is_covered_by_no_ban(void **state UNUSED)
{
    site_open(ROUTES);
    site_put_access(ACCESS_BAN, "::/0", 0);
    assert_int_equal(ASK("GET /", .from = "::", .dry_run = true).problem, PROBLEM_NONE);
    assert_int_equal(ASK("GET /", .from = "2001:db8::1", .dry_run = true).problem, PROBLEM_BANNED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(untrusted_peer_cannot_choose_its_address),
        GATE_TEST(client_is_the_last_entry_that_is_not_a_proxy),
        GATE_TEST(repeated_headers_read_as_one_list),
        GATE_TEST(unix_peer_is_believed_only_if_trusted),
        GATE_TEST(ipv6_network_is_one_client),
        GATE_TEST(ipv6_prefix_sets_the_size_of_a_client),
        GATE_TEST(allow_exempts_from_bans_and_address_limits_alone),
        GATE_TEST(ban_refuses_every_path_and_closes_until_it_ends),
        GATE_TEST(ban_without_an_end_asks_for_a_day),
        GATE_TEST(ban_behind_a_proxy_keeps_the_proxys_connection),
        GATE_TEST(default_escalation_bans_at_two_thousand_refusals),
        GATE_TEST(slow_retries_are_never_banned),
        GATE_TEST(repeat_bans_double_up_to_the_longest),
        GATE_TEST(requests_during_a_ban_do_not_bring_on_the_next),
        GATE_TEST(rejections_and_malformed_requests_escalate),
        GATE_TEST(refusals_that_are_not_the_callers_doing_are_not_counted),
        GATE_TEST(loopback_proxies_and_unix_peers_are_never_banned),
        GATE_TEST(escalation_can_be_turned_off),
        GATE_TEST(shadow_mode_only_reports_a_ban),
        GATE_TEST(dry_run_without_an_address_is_covered_by_no_ban),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
