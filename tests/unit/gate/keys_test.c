/* Keys, plans, rejections and the lock-out. */
#include "support/gate_site.h"

#define FIELDS                                                                                     \
    "'plans': {'guest': {}, 'free': {'limits': {"                                                  \
    "    'day': {'per': 'account', 'kind': 'fixed', 'rate': '50/day'}}},"                          \
    "  'pro': {'limits': {"                                                                        \
    "    'day': {'per': 'account', 'kind': 'fixed', 'rate': '100/day', 'count_refused': true}}}}," \
    "'routes': [{'match': '/open'},"                                                               \
    "  {'match': '/pro', 'auth': 'required', 'plans': ['pro'], 'reply': 'quota'},"                 \
    "  {'match': '/**', 'auth': 'optional', 'reply': 'quota'}]"
#define EVERYWHERE "'keys': {'from': ['bearer', 'header:X-Key', 'query:api_key', 'cookie:key']},"
#define LOOKUP "'keys': {'lookup': 'http://127.0.0.1:82/key'},"
#define UNKNOWN "'keys': {'unknown': 'free'},"
#define OTHER "203.0.113.2"

static void open_site(const char *fields)
{
    site_open(fields);
    site_add_key("k", "acme", "free");
    site_add_key("p", "bolt", "pro");
}

#define assert_plan(answer, plan) assert_forwarded(answer, "Sluice-Plan", plan)

static void use_up_rejections(void)
{
    for (int i = 0; i < 20; i++)
        assert_int_equal(ASK("GET /pro").status, 401);
}

static void default_places_are_bearer_and_x_api_key(void **state UNUSED)
{
    open_site(FIELDS);
    assert_plan(ASK("GET /", .key = "k"), "free");
    assert_plan(ASK("GET /", .headers = {"authorization: bEARER \t k"}), "free");
    assert_plan(ASK("GET /", .headers = {"x-api-key: k"}), "free");
    assert_plan(ASK("GET /", .headers = {"X_API_Key: k"}), "free");
    assert_plan(ASK("GET /?api_key=k", .headers = {"Cookie: key=k"}), "guest");
    assert_plan(ASK("GET /", .headers = {"Authorization: Basic k"}), "guest");
    assert_plan(ASK("GET /", .headers = {"Authorization: Bearerk"}), "guest");
}

static void keys_come_from_queries_and_cookies_when_asked(void **state UNUSED)
{
    open_site(EVERYWHERE FIELDS);
    site_add_key("a+b c", "acme", "free");
    assert_plan(ASK("GET /?x=1&api_key=k"), "free");
    assert_plan(ASK("GET /?api%5Fkey=a%2Bb+c"), "free");
    assert_plan(ASK("GET /", .headers = {"Cookie: theme=dark; key=k; monkey=x"}), "free");
    assert_plan(ASK("GET /", .headers = {"Cookie: theme=dark", "Cookie: key=\"k\""}), "free");
    assert_plan(ASK("GET /", .headers = {"Cookie: key=", "X-API-Key: k"}), "guest");
}

static void two_different_keys_get_400(void **state UNUSED)
{
    open_site(EVERYWHERE FIELDS);
    assert_int_equal(ASK("GET /?api_key=p", .key = "k").status, 400);
    assert_int_equal(ASK("GET /?api_key=p&api_key=k").status, 400);
    assert_int_equal(ASK("GET /", .headers = {"X-Key: k", "X_Key: p"}).status, 400);
    assert_int_equal(ASK("GET /", .headers = {"Cookie: key=k; key=p"}).status, 400);
    assert_plan(ASK("GET /?api_key=k", .key = "k", .headers = {"X-Key:"}), "free");
}

static void bad_key_is_never_a_guest(void **state UNUSED)
{
    char hex[KEY_HASH_HEX_MAX + 7] = "sha256:";
    struct key_hash hash = key_hash_of(SLICE("k"));

    open_site(FIELDS);
    site_revoke_key("p");
    key_hash_format(&hash, hex + 7);
    assert_header(ASK("GET /", .key = "K"), "WWW-Authenticate", "Bearer error=\"invalid_token\"");
    assert_int_equal(ASK("GET /", .key = "p").status, 401);
    assert_int_equal(ASK("GET /", .key = "").status, 401);
    assert_int_equal(ASK("GET /", .key = hex).status, 401);
}

static void route_without_auth_ignores_keys(void **state UNUSED)
{
    open_site(FIELDS);
    assert_int_equal(ASK("GET /open", .key = "bad").status, 200);
    assert_forwarded(ASK("GET /open", .key = "k"), "Sluice-Account", "(none)");
}

static void plan_outside_the_route_or_the_file_gets_403(void **state UNUSED)
{
    open_site(FIELDS);
    site_add_key("old", "legacy", "retired");
    assert_int_equal(ASK("GET /pro", .key = "k").status, 403);
    assert_int_equal(ASK("GET /", .key = "old").status, 403);
    assert_header(ASK("GET /", .key = "k"), "RateLimit-Remaining-Day", "49");
}

static void look_up_is_asked_only_about_keys_that_the_store_lacks(void **state UNUSED)
{
    open_site(LOOKUP FIELDS);
    site_revoke_key("revoked");
    assert_plan(ASK("GET /", .key = "k"), "free");
    assert_int_equal(ASK("GET /", .key = "revoked").status, 401);
    assert_int_equal(site.look_ups, 0);
    assert_forwarded(ASK("GET /pro", .key = "new"), "Sluice-Account", "found");
    site.look_up_status = KEY_UNKNOWN;
    assert_int_equal(ASK("GET /", .key = "bad").status, 401);
}

static void key_that_cannot_be_checked_gets_503_and_is_no_rejection(void **state UNUSED)
{
    open_site(LOOKUP FIELDS);
    site.look_up_status = KEY_UNCHECKED;
    assert_int_equal(PASSES(30, "GET /", .key = "new"), 0);

    struct answer refusal = ASK("GET /", .key = "new");
    assert_int_equal(refusal.status, 503);
    assert_header(refusal, "RateLimit-Limit-Day", "(none)");
    assert_non_null(strstr(refusal.body, "\"code\":\"limiter_unavailable\""));
    use_up_rejections();
}

static void locked_out_address_causes_no_look_up(void **state UNUSED)
{
    open_site(LOOKUP FIELDS);
    use_up_rejections();
    assert_int_equal(ASK("GET /", .key = "new").status, 429);
    assert_int_equal(site.look_ups, 0);
}

static void unknown_keys_are_each_counted_on_their_plan(void **state UNUSED)
{
    open_site(UNKNOWN FIELDS);
    site_revoke_key("revoked");
    assert_int_equal(PASSES(60, "GET /", .key = "theirs"), 50);

    struct answer answer = ASK("GET /", .key = "another");
    assert_plan(answer, "free");
    assert_forwarded(answer, "Sluice-Account", "(none)");
    assert_int_equal(ASK("GET /", .key = "revoked").status, 401);
}

static void upstream_401s_for_unknown_keys_are_rejections(void **state UNUSED)
{
    open_site(UNKNOWN FIELDS);
    assert_int_equal(PASSES(30, "GET /", .key = "k", .upstream_status = 401), 30);
    ASK("GET /", .key = "worked");
    ASK("GET /", .key = "unproven", .upstream_status = 404);
    assert_int_equal(PASSES(30, "GET /", .key = "guess", .upstream_status = 401), 20);
    assert_int_equal(ASK("GET /", .key = "unproven").problem, PROBLEM_REJECTIONS);
    assert_int_equal(ASK("GET /", .key = "worked").status, 200);
}

static void lock_out_answers_good_and_bad_keys_alike(void **state UNUSED)
{
    open_site(FIELDS);
    site_set_time(20);
    use_up_rejections();

    struct answer bad = ASK("GET /", .key = "bad");
    assert_string_equal(bad.headers, "Retry-After: 40\nX-Request-Id: ID\nCache-Control: no-store\n"
                                     "Content-Type: application/json\n");
    assert_non_null(strstr(bad.body, "\"code\":\"rate_limit_exceeded\""));

    const struct probe others[] = {{"GET /", .key = "k"},
                                   {"GET /", .key = "p"},
                                   {"GET /pro", .key = "k"},
                                   {.line = "GET /pro"}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_string_equal(site_ask(&others[i]).headers, bad.headers);
        assert_string_equal(site_ask(&others[i]).body, bad.body);
    }
}

static void lock_out_spares_guests_open_routes_and_other_addresses(void **state UNUSED)
{
    open_site(FIELDS);
    use_up_rejections();
    assert_int_equal(ASK("GET /").status, 200);
    assert_int_equal(ASK("GET /open").status, 200);
    assert_int_equal(ASK("GET /", .key = "k", .from = OTHER).status, 200);
    assert_int_equal(ASK("GET /", .key = "k").status, 429);
}

static void lock_out_touches_no_quota(void **state UNUSED)
{
    open_site(FIELDS);
    use_up_rejections();
    assert_int_equal(PASSES(5, "GET /", .key = "k") + PASSES(5, "GET /", .key = "p"), 0);
    site_set_time(60);
    assert_header(ASK("GET /", .key = "k"), "RateLimit-Remaining-Day", "49");
    assert_header(ASK("GET /", .key = "p"), "RateLimit-Remaining-Day", "99");
}

static void revoked_key_that_keeps_retrying_does_not_extend_its_lock_out(void **state UNUSED)
{
    open_site(FIELDS);
    site_add_key("stale", "acme", "free");
    ASK("GET /", .key = "stale");
    site_revoke_key("stale");
    for (int second = 0; second < 60; second++) {
        site_set_time(second);

        struct answer answer = ASK("GET /", .key = "stale");
        assert_int_equal(answer.status, second < 20 ? 401 : 429);
        assert_int_equal(answer.retry_after_s, second < 20 ? 0 : 60 - second);
    }
    site_set_time(60);
    assert_int_equal(ASK("GET /", .key = "stale").status, 401);
    assert_header(ASK("GET /", .key = "k"), "RateLimit-Remaining-Day", "48");
}

static void key_accepted_in_the_last_minute_works_through_a_lock_out(void **state UNUSED)
{
    open_site("'rejections': {'rate': '20/h'}," FIELDS);
    ASK("GET /", .key = "k");
    for (int i = 0; i < 20; i++)
        assert_int_equal(ASK("GET /pro", .key = "k").status, 403);
    assert_int_equal(ASK("GET /pro").status, 429);
    site_set_time(60);
    assert_int_equal(ASK("GET /", .key = "k").status, 200);
    site_set_time(119);
    assert_int_equal(ASK("GET /", .key = "k").status, 200);
    site_set_time(180);
    assert_int_equal(ASK("GET /", .key = "k").status, 429);
}

static void rejections_can_be_turned_off(void **state UNUSED)
{
    open_site("'rejections': false," FIELDS);
    use_up_rejections();
    use_up_rejections();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(default_places_are_bearer_and_x_api_key),
        GATE_TEST(keys_come_from_queries_and_cookies_when_asked),
        GATE_TEST(two_different_keys_get_400),
        GATE_TEST(bad_key_is_never_a_guest),
        GATE_TEST(route_without_auth_ignores_keys),
        GATE_TEST(plan_outside_the_route_or_the_file_gets_403),
        GATE_TEST(look_up_is_asked_only_about_keys_that_the_store_lacks),
        GATE_TEST(key_that_cannot_be_checked_gets_503_and_is_no_rejection),
        GATE_TEST(locked_out_address_causes_no_look_up),
        GATE_TEST(unknown_keys_are_each_counted_on_their_plan),
        GATE_TEST(upstream_401s_for_unknown_keys_are_rejections),
        GATE_TEST(lock_out_answers_good_and_bad_keys_alike),
        GATE_TEST(lock_out_spares_guests_open_routes_and_other_addresses),
        GATE_TEST(lock_out_touches_no_quota),
        GATE_TEST(revoked_key_that_keeps_retrying_does_not_extend_its_lock_out),
        GATE_TEST(key_accepted_in_the_last_minute_works_through_a_lock_out),
        GATE_TEST(rejections_can_be_turned_off),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
