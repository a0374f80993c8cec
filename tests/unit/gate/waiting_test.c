/* A store that answers later: how often it is asked, and requests that end before it does. */
#include "support/gate_site.h"

#define FIELDS                                                                                     \
    "'keys': {'lookup': 'http://127.0.0.1:82/key'},"                                               \
    "'plans': {'pro': {'limits': {'day': {'per': 'account', 'kind': 'fixed', 'rate': '9/day'}}}}," \
    "'routes': [{'match': '/open'},"                                                               \
    "  {'match': '/v1', 'auth': 'required', 'reply': 'quota', 'limits': {"                         \
    "    'tenant': {'per': 'header:Tenant', 'kind': 'fixed', 'rate': '99/day'}}},"                 \
    "  {'match': '/*', 'reply': 'quota', 'limits': {"                                              \
    "    'misses': {'per': 'address', 'kind': 'fixed', 'rate': '2/day', 'count_status': [404]}}}]"

static void open_site(bool knows_keys)
{
    site_open(FIELDS);
    site_add_key("k", "acme", "pro");
    site_make_store_distant(knows_keys);
}

static void known_key_costs_one_round_trip_from_its_first_request(void **state UNUSED)
{
    open_site(true);
    assert_int_equal(PASSES(12, "GET /v1", .key = "k"), 9);
    assert_int_equal(site.round_trips, 12);
}

static void rejection_costs_one_round_trip(void **state UNUSED)
{
    open_site(true);
    assert_int_equal(ASK("GET /v1").status, 401);
    assert_int_equal(site.round_trips, 1);
}

static void routes_without_limits_never_wait(void **state UNUSED)
{
    open_site(false);
    assert_int_equal(PASSES(3, "GET /open", .key = "k") + PASSES(3, "GET /a/b"), 6);
    assert_int_equal(site.round_trips, 0);
}

static void locked_out_address_has_no_key_fetched(void **state UNUSED)
{
    open_site(false);
    PASSES(20, "GET /v1");
    site.round_trips = 0;
    assert_int_equal(ASK("GET /v1", .key = "k").problem, PROBLEM_REJECTIONS);
    assert_int_equal(site.round_trips, 1);
}

/* A new key waits for the lock-out, the store, the look-up and the charge. */
enum { WAITS = 4 };

static struct inquiry *ask_and_answer(size_t answers)
{
    struct inquiry *inquiry = BEGIN("GET /v1", .key = "new", .headers = {"Tenant: t"});

    assert_false(gate_ask(inquiry));
    for (size_t i = 0; i < answers; i++)
        assert_true(site_deliver());
    assert_int_equal(site_times_decided(inquiry), answers == WAITS);
    return inquiry;
}

static void inquiry_may_end_at_any_step_and_outlive_its_policy(void **state UNUSED)
{
    open_site(false);
    for (size_t answers = 0; answers <= WAITS; answers++) {
        site_end(ask_and_answer(answers));
        site_reload(FIELDS);
        site_reload(FIELDS);
        assert_int_equal(site_deliver(), answers < WAITS);
        assert_false(site_deliver());
    }
    assert_int_equal(site.observed, 1);
}

static void inquiry_may_fail_at_any_step(void **state UNUSED)
{
    open_site(false);
    for (size_t answers = 0; answers < WAITS; answers++) {
        struct inquiry *inquiry = ask_and_answer(answers);

        gate_fail(inquiry, PROBLEM_SLOW_REQUEST);
        assert_true(site_deliver());
        assert_int_equal(site_times_decided(inquiry), 0);
        assert_int_equal(site_read(inquiry).status, 408);
        site_end(inquiry);
    }
    assert_int_equal(site.observed, WAITS);
}

static void inquiry_finishes_under_the_policy_it_began_with(void **state UNUSED)
{
    open_site(false);

    struct inquiry *inquiry = ask_and_answer(1);
    site_reload("'routes': []");
    while (site_deliver())
        continue;
    assert_header(site_read(inquiry), "RateLimit-Remaining-Day", "8");
    site_end(inquiry);
    assert_string_equal(ASK("GET /v1").headers, "");
}

static void status_is_charged_after_the_request_has_gone(void **state UNUSED)
{
    open_site(true);
    assert_header(ASK("GET /abc", .upstream_status = 404), "RateLimit-Remaining-Misses", "1");
    assert_int_equal(PASSES(5, "GET /abc", .upstream_status = 404), 1);
}

static void failed_store_refuses_with_503_and_no_limit_headers(void **state UNUSED)
{
    open_site(true);
    site_fail_store(OUTCOME_UNAVAILABLE);

    struct answer refusal = ASK("GET /v1", .key = "k");
    assert_int_equal(refusal.status, 503);
    assert_null(strstr(refusal.headers, "RateLimit"));
    assert_int_equal(ASK("GET /v1").status, 401);
    assert_int_equal(ASK("GET /open").status, 200);
}

static void store_that_fails_open_admits_only_keys_it_knows(void **state UNUSED)
{
    open_site(true);
    site_fail_store(OUTCOME_UNMETERED);

    struct answer answer = ASK("GET /v1", .key = "k");
    assert_forwarded(answer, "Sluice-Account", "acme");
    assert_string_equal(answer.headers, "");
    site_make_store_distant(false);
    assert_int_equal(ASK("GET /v1", .key = "k").status, 503);
}

static void many_inquiries_may_be_open_at_once(void **state UNUSED)
{
    struct inquiry *inquiries[300];

    site_open(FIELDS);
    for (size_t i = 0; i < COUNT_OF(inquiries); i++) {
        inquiries[i] = BEGIN(i % 2 ? "GET /open" : "GET /a/../b");
        assert_true(gate_ask(inquiries[i]));
    }
    for (size_t i = 0; i < COUNT_OF(inquiries); i++) {
        assert_int_equal(site_read(inquiries[i]).status, i % 2 ? 0 : 400);
        site_end(inquiries[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(known_key_costs_one_round_trip_from_its_first_request),
        GATE_TEST(rejection_costs_one_round_trip),
        GATE_TEST(routes_without_limits_never_wait),
        GATE_TEST(locked_out_address_has_no_key_fetched),
        GATE_TEST(inquiry_may_end_at_any_step_and_outlive_its_policy),
        GATE_TEST(inquiry_may_fail_at_any_step),
        GATE_TEST(inquiry_finishes_under_the_policy_it_began_with),
        GATE_TEST(status_is_charged_after_the_request_has_gone),
        GATE_TEST(failed_store_refuses_with_503_and_no_limit_headers),
        GATE_TEST(store_that_fails_open_admits_only_keys_it_knows),
        GATE_TEST(many_inquiries_may_be_open_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
