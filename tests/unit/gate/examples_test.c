/* The three example configurations, to the second and to the byte. */
#include "support/gate_site.h"

#define CREATE "POST /v1/links"
#define REFUSAL_HEADERS                                                                            \
    "X-Request-Id: ID\nCache-Control: no-store\nContent-Type: application/json\n"

static void guest_waits_fifteen_seconds_for_a_fifth_link(void **state UNUSED)
{
    site_open_example("tiers");
    assert_int_equal(PASSES(4, CREATE), 4);
    site_set_time(0.4);
    assert_header(ASK(CREATE), "Retry-After", "15");
    site_set_time(14.5);
    assert_header(ASK(CREATE), "Retry-After", "1");
    site_set_time(15);
    assert_int_equal(ASK(CREATE).status, 200);
}

static void guest_sees_its_balance_after_each_charge(void **state UNUSED)
{
    static const char *const remaining[] = {"3", "2", "1", "0"};
    static const char *const reset[] = {"1763040075", "1763040090", "1763040105", "1763040120"};

    site_open_example("tiers");
    for (size_t i = 0; i < 4; i++) {
        struct answer answer = ASK(CREATE);

        assert_header(answer, "X-RateLimit-Limit", "4");
        assert_header(answer, "X-RateLimit-Remaining", remaining[i]);
        assert_header(answer, "X-RateLimit-Reset", reset[i]);
    }

    struct answer refusal = ASK(CREATE);
    assert_int_equal(refusal.status, 429);
    assert_false(refusal.closes);
    assert_string_equal(refusal.headers,
                        "X-RateLimit-Limit: 4\nX-RateLimit-Remaining: 0\n"
                        "X-RateLimit-Reset: 1763040120\nRetry-After: 15\n" REFUSAL_HEADERS);
    assert_string_equal(refusal.body, "{\"error\":{\"code\":\"RATE_LIMIT_EXCEEDED\",\"message\":"
                                      "\"You have made your 4 links for now. Try again in 15 "
                                      "seconds.\",\"status\":429,\"retryAfterSeconds\":15}}");
}

static void reset_time_is_rounded_up(void **state UNUSED)
{
    site_open_example("tiers");
    site_set_time(0.001);
    assert_header(ASK(CREATE), "X-RateLimit-Reset", "1763040076");
}

static void drain_free_key(void)
{
    site_open_example("tiers");
    site_add_key("k", "acme", "free");
    assert_int_equal(PASSES(5, CREATE, .key = "k"), 4);
}

static void header_field_and_message_give_one_wait(void **state UNUSED)
{
    drain_free_key();
    site_set_time(10);

    struct answer refusal = ASK(CREATE, .key = "k");
    assert_header(refusal, "Retry-After", "65");
    assert_string_equal(refusal.body, "{\"error\":{\"code\":\"RATE_LIMIT_EXCEEDED\",\"message\":"
                                      "\"Rate limit of 4 exceeded. Try again in 65 seconds.\","
                                      "\"status\":429,\"retryAfterSeconds\":65}}");
}

static void polling_each_second_loses_no_fraction_of_a_token(void **state UNUSED)
{
    size_t passes = 0;

    drain_free_key();
    for (int second = 1; second <= 3600; second++) {
        site_set_time(second);
        passes += PASSES(1, CREATE, .key = "k");
    }
    assert_int_equal(passes, 48);
}

static void wait_under_a_second_is_one(void **state UNUSED)
{
    site_open_example("tiers");
    site_add_key("k", "acme", "pro");
    assert_int_equal(PASSES(100, CREATE, .key = "k"), 100);

    struct answer refusal = ASK(CREATE, .key = "k");
    assert_header(refusal, "Retry-After", "1");
    assert_non_null(strstr(refusal.body, "Try again in 1 second.\""));
}

static void clock_stepping_back_and_forth_gives_nothing(void **state UNUSED)
{
    drain_free_key();
    site_set_time(-60);
    assert_in_range(ASK(CREATE, .key = "k").retry_after_s, 75, 135);
    site_set_time(0);
    assert_int_equal(ASK(CREATE, .key = "k").retry_after_s, 75);
}

static void downgrade_keeps_only_the_new_burst(void **state UNUSED)
{
    site_open_example("tiers");
    site_add_key("k", "acme", "pro");
    assert_header(ASK(CREATE, .key = "k"), "X-RateLimit-Remaining", "99");
    site_add_key("k", "acme", "free");
    assert_int_equal(PASSES(10, CREATE, .key = "k"), 4);
}

static void upgrade_refills_at_the_new_rate(void **state UNUSED)
{
    drain_free_key();
    site_add_key("k", "acme", "pro");
    assert_int_equal(PASSES(1, CREATE, .key = "k"), 0);
    site_set_time(0.2);
    assert_int_equal(PASSES(2, CREATE, .key = "k"), 1);
}

static void free_calls_report_the_balance_and_are_never_refused(void **state UNUSED)
{
    drain_free_key();

    struct answer answer = ASK("GET /v1/links/abc", .key = "k");
    assert_int_equal(answer.status, 200);
    assert_header(answer, "X-RateLimit-Remaining", "0");
    assert_header(ASK("GET /v1/links"), "X-RateLimit-Remaining", "4");
}

static void each_key_of_an_account_has_its_own_bucket(void **state UNUSED)
{
    drain_free_key();
    site_add_key("other", "acme", "free");
    assert_int_equal(PASSES(5, CREATE, .key = "other"), 4);
    assert_int_equal(PASSES(1, CREATE, .key = "k", .from = "203.0.113.2"), 0);
}

static void upstream_learns_the_plan(void **state UNUSED)
{
    site_open_example("tiers");
    site_add_key("k", "acme", "free");
    assert_string_equal(ASK(CREATE, .key = "k").upstream_headers,
                        "Sluice-Account: acme\nSluice-Plan: free\nX-Request-Id: ID\n"
                        "X-Forwarded-For: " SITE_CLIENT "\nX-Forwarded-Proto: http\n"
                        "X-Forwarded-Host: short.example\n"
                        "Max-Link-Life-Api: 10800\nMax-Link-Life-Web: 86400\n");

    struct answer guest = ASK(CREATE, .secure = true);
    assert_forwarded(guest, "Sluice-Account", "(none)");
    assert_forwarded(guest, "Sluice-Plan", "guest");
    assert_forwarded(guest, "Max-Link-Life-Web", "3600");
    assert_forwarded(guest, "X-Forwarded-Proto", "https");
}

static void rolling_window_spans_the_clock_minute(void **state UNUSED)
{
    site_open_example("endpoints");
    site_set_time(59);
    assert_int_equal(PASSES(12, "POST /api/unlock"), 12);
    site_set_time(60);
    assert_int_equal(PASSES(12, "POST /api/unlock"), 0);

    struct answer refusal = ASK("POST /api/unlock");
    assert_string_equal(refusal.headers, "Retry-After: 59\n" REFUSAL_HEADERS);
    assert_string_equal(refusal.body, "{\"error\":{\"code\":\"rate_limit_exceeded\",\"message\":"
                                      "\"Rate limit of 12 exceeded. Try again in 59 seconds.\","
                                      "\"request_id\":\"ID\"}}");
    site_set_time(119);
    assert_string_equal(ASK("POST /api/unlock").headers, "");
}

static void each_endpoint_has_its_own_allowance(void **state UNUSED)
{
    static const struct {
        const char *line;
        size_t passes;
    } rows[] = {
        {"GET /api/check", 70},   {"GET /api/unshorten", 70}, {"GET /api/stats", 60},
        {"GET /api/version", 60}, {"GET /api/changelog", 60}, {"GET /api/links", 30},
        {"GET /api/export", 20},  {"GET /api/preview", 20},   {"POST /api/remove", 20},
        {"POST /api/unlock", 12}, {"POST /api/create", 10},   {"POST /api/bulk", 5},
        {"GET /abc123", 70},
    };

    site_open_example("endpoints");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(PASSES(70, rows[i].line), rows[i].passes);
}

static void limits_of_one_name_share_a_counter(void **state UNUSED)
{
    site_open_example("endpoints");
    assert_int_equal(PASSES(2, "GET /api/sweep"), 2);
    assert_int_equal(PASSES(1, "POST /api/sweep"), 0);
    assert_int_equal(PASSES(2, "POST /api/sweep", .from = "203.0.113.2"), 2);
    assert_int_equal(PASSES(3, "GET /api/sweep", .from = "203.0.113.2"), 2);
}

static void other_spellings_of_a_path_share_its_limit(void **state UNUSED)
{
    static const char *const spellings[] = {"POST /api/unlock/", "POST //api//unlock",
                                            "POST /API/Unlock", "POST /api/%75nlock",
                                            "POST /api/unlock?x=1"};

    site_open_example("endpoints");
    assert_int_equal(PASSES(12, "POST /api/unlock"), 12);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_int_equal(ASK(spellings[i]).status, 429);
    assert_int_equal(ASK("POST /api/unlocked").status, 200);
    assert_int_equal(ASK("POST /x/../api/unlock").status, 400);
    assert_int_equal(ASK("POST /api\\unlock").status, 400);
}

static void refusal_leaves_the_day_quota_alone(void **state UNUSED)
{
    site_open_example("quota");
    site_add_key("k", "acme", "agency");
    site_add_key("second", "acme", "agency");
    assert_int_equal(PASSES(100, "GET /v1/links", .key = "k"), 100);
    assert_int_equal(PASSES(399, "GET /v1/links", .key = "second"), 20);
    assert_string_equal(ASK("GET /v1/links", .key = "k").headers,
                        "RateLimit-Limit-Minute: 120\nRateLimit-Remaining-Minute: 0\n"
                        "RateLimit-Limit-Day: 10000\nRateLimit-Remaining-Day: 9880\n"
                        "Retry-After: 60\n" REFUSAL_HEADERS);
}

static void spent_day_waits_for_midnight_under_its_own_code(void **state UNUSED)
{
    int minute = 0;

    site_open_example("quota");
    site_add_key("k", "acme", "agency");
    assert_int_equal(PASSES(40, "GET /v1/links", .key = "k"), 40);
    while (minute < 83) {
        site_set_time(60 * ++minute);
        assert_int_equal(PASSES(120, "GET /v1/links", .key = "k"), 120);
    }

    /* Both are used up at 14:44, and midnight is 9 hours and 16 minutes away. */
    struct answer refusal = ASK("GET /v1/links", .key = "k");
    assert_header(refusal, "RateLimit-Remaining-Minute", "0");
    assert_header(refusal, "Retry-After", "33360");
    assert_non_null(strstr(refusal.body, "{\"error\":{\"code\":\"daily_quota_exceeded\","));
}

static void missing_key_gets_401_without_limit_headers(void **state UNUSED)
{
    site_open_example("quota");

    struct answer refusal = ASK("GET /v1/links");
    assert_int_equal(refusal.status, 401);
    assert_string_equal(refusal.headers, "WWW-Authenticate: Bearer\n" REFUSAL_HEADERS);
    assert_string_equal(refusal.body, "{\"error\":{\"code\":\"unauthorized\",\"message\":\"A valid "
                                      "API key is required.\",\"request_id\":\"ID\"}}");
}

static void other_plan_gets_403_with_zeros(void **state UNUSED)
{
    site_open_example("quota");
    site_add_key("k", "acme", "starter");

    struct answer refusal = ASK("GET /v1/links", .key = "k");
    assert_int_equal(refusal.status, 403);
    assert_string_equal(refusal.headers,
                        "RateLimit-Limit-Minute: 0\nRateLimit-Remaining-Minute: 0\n"
                        "RateLimit-Limit-Day: 0\nRateLimit-Remaining-Day: 0\n" REFUSAL_HEADERS);
    assert_non_null(strstr(refusal.body, "\"code\":\"api_access_not_available_on_current_plan\""));
}

static void full_bucket_stays_full_on_a_larger_plan(void **state UNUSED)
{
    drain_free_key();
    site_set_time(300);
    site_add_key("k", "acme", "pro");
    assert_int_equal(PASSES(101, CREATE, .key = "k"), 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(guest_waits_fifteen_seconds_for_a_fifth_link),
        GATE_TEST(guest_sees_its_balance_after_each_charge),
        GATE_TEST(reset_time_is_rounded_up),
        GATE_TEST(header_field_and_message_give_one_wait),
        GATE_TEST(polling_each_second_loses_no_fraction_of_a_token),
        GATE_TEST(wait_under_a_second_is_one),
        GATE_TEST(clock_stepping_back_and_forth_gives_nothing),
        GATE_TEST(downgrade_keeps_only_the_new_burst),
        GATE_TEST(upgrade_refills_at_the_new_rate),
        GATE_TEST(free_calls_report_the_balance_and_are_never_refused),
        GATE_TEST(each_key_of_an_account_has_its_own_bucket),
        GATE_TEST(upstream_learns_the_plan),
        GATE_TEST(rolling_window_spans_the_clock_minute),
        GATE_TEST(each_endpoint_has_its_own_allowance),
        GATE_TEST(limits_of_one_name_share_a_counter),
        GATE_TEST(other_spellings_of_a_path_share_its_limit),
        GATE_TEST(refusal_leaves_the_day_quota_alone),
        GATE_TEST(spent_day_waits_for_midnight_under_its_own_code),
        GATE_TEST(missing_key_gets_401_without_limit_headers),
        GATE_TEST(other_plan_gets_403_with_zeros),
        GATE_TEST(full_bucket_stays_full_on_a_larger_plan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
