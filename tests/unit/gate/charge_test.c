/* Which counters a request touches, and under which numbers. */
#include "gate/allowance.h"
#include "support/gate_site.h"

#define ROUTE(fields) "'routes': [{'match': '/**', " fields "}]"
#define LIMIT(fields) ROUTE("'reply': 'quota', 'limits': {'n': {" fields "}}")
#define OTHER "203.0.113.2"

#define PLANS                                                                                      \
    "'plans': {'guest': {}, 'pro': {'limits': {"                                                   \
    "  'links': {'per': 'key', 'kind': 'bucket', 'rate': '5/min'},"                                \
    "  'day': {'per': 'account', 'kind': 'fixed', 'rate': '100/day'}}}},"                          \
    "'routes': [{'match': '/a', 'auth': 'optional', 'reply': 'quota'},"                            \
    "  {'match': '/day', 'auth': 'required', 'reply': 'quota', 'charge': ['Day']},"                \
    "  {'match': '/bulk', 'auth': 'optional', 'reply': 'quota', 'cost': 2, 'limits': {"            \
    "    'bulk': {'per': 'account', 'kind': 'rolling', 'rate': '3/min'}}}]"

static void open_plans(void)
{
    site_open(PLANS);
    site_add_key("k", "acme", "pro");
}

static void fixed_window_starts_afresh_on_the_minute(void **state UNUSED)
{
    site_open(LIMIT("'per': 'address', 'kind': 'fixed', 'rate': '12/min'"));
    site_set_time(59);
    assert_int_equal(PASSES(13, "GET /"), 12);
    site_set_time(60);
    assert_int_equal(PASSES(13, "GET /"), 12);
}

static void limit_cut_below_its_usage_leaves_zero_and_a_true_wait(void **state UNUSED)
{
    site_open(LIMIT("'per': 'address', 'kind': 'rolling', 'rate': '60/min'"));
    for (int second = 0; second < 50; second++) {
        site_set_time(second);
        assert_int_equal(PASSES(1, "GET /"), 1);
    }
    site_reload(LIMIT("'per': 'address', 'kind': 'rolling', 'rate': '10/min'"));
    assert_header(ASK("GET /"), "RateLimit-Remaining-N", "0");
    assert_header(ASK("GET /"), "Retry-After", "51");
    site_set_time(99);
    assert_int_equal(PASSES(1, "GET /"), 0);
    site_set_time(100);
    assert_int_equal(PASSES(1, "GET /"), 1);
}

static void extreme_rates_do_not_overflow(void **state UNUSED)
{
    site_open(ROUTE("'reply': 'ietf', 'limits': {"
                    "'fast': {'per': 'address', 'kind': 'bucket', 'rate': '1000000000/s'},"
                    "'slow': {'per': 'address', 'kind': 'bucket', 'rate': '1/30d'}}"));
    assert_header(ASK("GET /"), "RateLimit", "\"fast\";r=999999999;t=1, \"slow\";r=0;t=2592000");
    assert_header(ASK("GET /"), "Retry-After", "2592000");
    site_set_time(365 * 86400);
    assert_int_equal(PASSES(3, "GET /"), 1);
}

static void tie_goes_to_the_longer_window(void **state UNUSED)
{
    site_open(ROUTE("'limits': {'minute': {'per': 'address', 'kind': 'fixed', 'rate': '1/min'},"
                    "'hour': {'per': 'address', 'kind': 'fixed', 'rate': '1/h'}}"));
    site_set_time(38 * 60);
    ASK("GET /");
    assert_header(ASK("GET /"), "Retry-After", "60");
    assert_string_equal(ASK("GET /").refuser, "hour");
}

static void header_limit_counts_values_and_falls_back_to_the_address(void **state UNUSED)
{
    site_open(LIMIT("'per': 'header:X-Tenant', 'kind': 'fixed', 'rate': '2/min'"));
    assert_int_equal(PASSES(1, "GET /", .headers = {"X-Tenant: a"}), 1);
    assert_int_equal(PASSES(3, "GET /", .headers = {"x_tenant: a"}, .from = OTHER), 1);
    assert_int_equal(PASSES(3, "GET /", .headers = {"X-Tenant: b"}), 2);
    assert_int_equal(PASSES(3, "GET /"), 2);
    assert_int_equal(PASSES(1, "GET /", .headers = {"X-Tenant:"}), 0);
    assert_int_equal(PASSES(3, "GET /", .from = OTHER), 2);
}

static void limit_for_all_counts_everyone_together(void **state UNUSED)
{
    site_open(LIMIT("'per': 'all', 'kind': 'fixed', 'rate': '3/min'"));
    assert_int_equal(PASSES(2, "GET /"), 2);
    assert_int_equal(PASSES(2, "GET /", .from = OTHER), 1);
}

static void unchecked_key_cannot_choose_its_counter(void **state UNUSED)
{
    site_open(LIMIT("'per': 'key', 'kind': 'fixed', 'rate': '1/min'"));
    assert_int_equal(PASSES(1, "GET /", .key = "made-up"), 1);
    assert_int_equal(PASSES(1, "GET /", .key = "another"), 0);
}

static void route_limits_are_charged_with_the_plans_at_the_routes_cost(void **state UNUSED)
{
    open_plans();
    assert_int_equal(PASSES(3, "POST /bulk", .key = "k"), 1);

    struct answer answer = ASK("POST /bulk", .key = "k");
    assert_header(answer, "RateLimit-Remaining-Links", "3");
    assert_header(answer, "RateLimit-Remaining-Day", "98");
    assert_header(answer, "RateLimit-Remaining-Bulk", "1");
}

static void caller_without_an_account_is_counted_by_address(void **state UNUSED)
{
    open_plans();
    assert_int_equal(PASSES(2, "POST /bulk"), 1);
    assert_int_equal(PASSES(2, "POST /bulk", .from = OTHER), 1);
}

static void charge_picks_among_the_plans_limits(void **state UNUSED)
{
    open_plans();
    assert_int_equal(PASSES(9, "GET /day", .key = "k"), 9);
    assert_string_equal(ASK("GET /day", .key = "k").headers,
                        "RateLimit-Limit-Day: 100\nRateLimit-Remaining-Day: 90\n");
    assert_header(ASK("GET /a", .key = "k"), "RateLimit-Remaining-Links", "4");
}

static void forwarded_request_stays_charged(void **state UNUSED)
{
    site_open(LIMIT("'per': 'address', 'kind': 'fixed', 'rate': '2/min'"));
    ASK("GET /", .upstream_status = 500);
    ASK("GET /", .failure = PROBLEM_UPSTREAM_UNAVAILABLE);
    assert_int_equal(ASK("GET /").status, 429);
}

static void count_refused_charges_attempts_that_another_limit_refuses(void **state UNUSED)
{
    site_open(ROUTE("'reply': 'quota', 'limits': {"
                    "'minute': {'per': 'address', 'kind': 'fixed', 'rate': '2/min'},"
                    "'day': {'per': 'address', 'kind': 'fixed', 'rate': '100/day',"
                    "        'count_refused': true}}"));
    assert_int_equal(PASSES(9, "GET /"), 2);
    assert_header(ASK("GET /"), "RateLimit-Remaining-Day", "90");
}

static void count_status_charges_only_the_listed_answers(void **state UNUSED)
{
    site_open(LIMIT("'per': 'address', 'kind': 'rolling', 'rate': '3/min', 'count_status': [404]"));
    assert_int_equal(PASSES(10, "GET /good", .upstream_status = 302), 10);
    assert_header(ASK("GET /good"), "RateLimit-Remaining-N", "3");
    assert_header(ASK("GET /guess", .upstream_status = 404), "RateLimit-Remaining-N", "2");
    assert_int_equal(PASSES(10, "GET /guess", .upstream_status = 404), 2);
    assert_int_equal(ASK("GET /good").status, 429);
}

static void shadow_limit_reports_and_stays_unseen(void **state UNUSED)
{
    site_open(LIMIT("'per': 'address', 'kind': 'fixed', 'rate': '1/min', 'shadow': true"));
    assert_int_equal(ASK("GET /").shadowed, PROBLEM_NONE);

    struct answer answer = ASK("GET /");
    assert_int_equal(answer.status, 200);
    assert_int_equal(answer.shadowed, PROBLEM_OVER_LIMIT);
    assert_string_equal(answer.refuser, "n");
    assert_string_equal(answer.headers, "");
}

static void shadow_limit_never_speaks_for_a_refusal(void **state UNUSED)
{
    site_open(ROUTE("'limits': {"
                    "'trial': {'per': 'address', 'kind': 'fixed', 'rate': '1/day', 'shadow': true},"
                    "'real': {'per': 'address', 'kind': 'fixed', 'rate': '3/min'}}"));
    assert_int_equal(PASSES(5, "GET /"), 3);
    assert_header(ASK("GET /"), "Retry-After", "60");
    assert_int_equal(ASK("GET /").shadowed, PROBLEM_NONE);
}

static void shadow_mode_lets_every_refusal_through_and_names_it(void **state UNUSED)
{
    site_open("'shadow': true, 'rejections': {'rate': '2/min'}," PLANS);
    site_add_key("k", "acme", "pro");
    site_add_key("old", "legacy", "retired");
    assert_int_equal(PASSES(5, "GET /a", .key = "k"), 5);

    struct answer over = ASK("GET /a", .key = "k");
    assert_int_equal(over.status, 200);
    assert_int_equal(over.shadowed, PROBLEM_OVER_LIMIT);
    assert_header(over, "RateLimit-Remaining-Day", "95");
    assert_header(over, "Retry-After", "(none)");
    assert_int_equal(ASK("GET /a", .key = "bad").shadowed, PROBLEM_UNAUTHORIZED);
    assert_int_equal(ASK("GET /a", .key = "old").shadowed, PROBLEM_WRONG_PLAN);
    assert_int_equal(ASK("GET /a", .key = "bad").shadowed, PROBLEM_REJECTIONS);
    assert_int_equal(ASK("GET /x/../a").shadowed, PROBLEM_AMBIGUOUS_TARGET);
    assert_int_equal(ASK("GET /a", .key = "k", .headers = {"X-API-Key: x"}).shadowed,
                     PROBLEM_TWO_KEYS);
}

static void shadow_mode_still_names_a_banned_caller_to_the_upstream(void **state UNUSED)
{
    site_open("'shadow': true," PLANS);
    site_add_key("k", "acme", "pro");
    site_put_access(ACCESS_BAN, SITE_CLIENT, 60);

    struct answer answer = ASK("GET /a", .key = "k");
    assert_int_equal(answer.status, 200);
    assert_int_equal(answer.shadowed, PROBLEM_BANNED);
    assert_forwarded(answer, "Sluice-Account", "acme");
    assert_header(answer, "RateLimit-Remaining-Day", "100");
}

static void account_override_beats_the_plans(void **state UNUSED)
{
    open_plans();
    site_add_key("other", "bolt", "pro");
    site_override(OVERRIDE_PLAN, "pro", "links", "7/min", 0);
    site_override(OVERRIDE_ACCOUNT, "acme", "links", NULL, 9);
    assert_int_equal(PASSES(20, "GET /a", .key = "other"), 7);
    assert_int_equal(PASSES(20, "GET /a", .key = "k"), 9);
    site_set_time(60);
    assert_int_equal(PASSES(20, "GET /a", .key = "k"), 7);
}

static void route_override_changes_the_routes_limit(void **state UNUSED)
{
    open_plans();
    site_override(OVERRIDE_ROUTE, "/bulk", "bulk", "8/min", 0);
    site_override(OVERRIDE_PLAN, "pro", "bulk", "50/min", 0);
    assert_int_equal(PASSES(9, "POST /bulk"), 4);
    assert_header(ASK("POST /bulk", .key = "k"), "RateLimit-Limit-Bulk", "8");
    site_override(OVERRIDE_ACCOUNT, "acme", "bulk", "20/min", 0);
    assert_header(ASK("POST /bulk", .key = "k"), "RateLimit-Limit-Bulk", "20");
}

static void override_keeps_a_written_burst_and_ignores_what_the_kind_lacks(void **state UNUSED)
{
    struct limit bucket = {.rule = {LIMIT_BUCKET, {1, 15}, 4, 6}};
    struct limit window = {.rule = {LIMIT_ROLLING, {10, 60}, 10, 0}, .burst_is_default = true};
    struct override_values faster = {.rate = {50, 1}}, larger = {.burst = 7};
    struct override_values monthly = {.rate = {5, RATE_MONTH}};

    assert_int_equal(allowance_override(&bucket, &faster, 1).size, 4);
    assert_int_equal(allowance_override(&bucket, &larger, 1).reserve, 3);
    assert_int_equal(allowance_override(&window, &larger, 1).size, 10);
    assert_int_equal(allowance_override(&window, &monthly, 1).rate.period_s, 60);
}

static void dry_run_charges_and_reports_nothing(void **state UNUSED)
{
    open_plans();
    assert_int_equal(PASSES(30, "GET /a", .key = "k", .dry_run = true), 30);
    assert_int_equal(PASSES(30, "GET /a", .key = "bad", .dry_run = true), 0);
    assert_int_equal(site.observed, 0);
    assert_int_equal(ASK("GET /a", .key = "bad").status, 401);
    assert_int_equal(PASSES(6, "GET /a", .key = "k"), 5);
    assert_string_equal(ASK("GET /a", .key = "k", .dry_run = true).refuser, "links");
}

static void list_allowance(void *context, const struct allowance *allowance)
{
    buffer_printf(context, "%s=%u%s ", allowance->name.limit.data, allowance->rule.size,
                  allowance->overridden ? "*" : "");
}

static void assert_allowances(struct caller caller, const char *expected)
{
    CLEANUP(buffer_free) struct buffer list = {0};

    allowance_visit(site.policy, site.session, &caller, list_allowance, &list);
    assert_string_equal(buffer_string(&list), expected);
}

static void listing_gives_the_limits_that_count_a_caller(void **state UNUSED)
{
    struct key_hash key = key_hash_of(SLICE("k"));
    struct address client = {0};

    open_plans();
    site_override(OVERRIDE_ACCOUNT, "acme", "day", "7/day", 0);

    const struct plan *pro = policy_find_plan(site.policy, SLICE("pro"));
    assert_allowances((struct caller){.account = SLICE("acme"), .plan = pro}, "day=7* bulk=3 ");
    assert_allowances((struct caller){.key = &key, .account = SLICE("acme"), .plan = pro},
                      "links=5 day=7* bulk=3 ");
    assert_allowances((struct caller){.client = &client}, "bulk=3 @rejections=20 ");
}

static void peak_follows_the_file_and_the_overrides(void **state UNUSED)
{
    site_open_example("tiers");
    assert_int_equal(allowance_find_peak(site.policy, site.store).per_s, 5);
    assert_int_equal(allowance_find_peak(site.policy, site.store).burst, 100);
    site_add_key("k", "acme", "enterprise");
    site_override(OVERRIDE_ACCOUNT, "acme", "links", "5000/s", 9000);
    site_override(OVERRIDE_PLAN, "gone", "links", "8000/s", 0);
    assert_int_equal(allowance_find_peak(site.policy, site.store).per_s, 5000);
    assert_int_equal(allowance_find_peak(site.policy, site.store).burst, 9000);
}

static void head_is_charged_as_get(void **state UNUSED)
{
    site_open("'routes': [{'match': 'GET /*', 'limits': {"
              "'n': {'per': 'address', 'kind': 'fixed', 'rate': '2/min'}}}]");
    assert_int_equal(PASSES(1, "GET /abc") + PASSES(3, "HEAD /abc"), 2);
}

static void plan_and_route_limits_of_one_name_are_charged_and_shown_once(void **state UNUSED)
{
    site_open("'plans': {'guest': {'limits': {'n': {'per': 'address', 'kind': 'fixed', 'rate': "
              "'9/min'}}}}," ROUTE("'auth': 'optional', 'reply': 'quota', 'limits': {"
                                   "'n': {'per': 'address', 'kind': 'fixed', 'rate': '3/min'}}"));
    assert_string_equal(ASK("GET /").headers, "RateLimit-Limit-N: 3\nRateLimit-Remaining-N: 2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(fixed_window_starts_afresh_on_the_minute),
        GATE_TEST(limit_cut_below_its_usage_leaves_zero_and_a_true_wait),
        GATE_TEST(extreme_rates_do_not_overflow),
        GATE_TEST(tie_goes_to_the_longer_window),
        GATE_TEST(header_limit_counts_values_and_falls_back_to_the_address),
        GATE_TEST(limit_for_all_counts_everyone_together),
        GATE_TEST(unchecked_key_cannot_choose_its_counter),
        GATE_TEST(route_limits_are_charged_with_the_plans_at_the_routes_cost),
        GATE_TEST(caller_without_an_account_is_counted_by_address),
        GATE_TEST(charge_picks_among_the_plans_limits),
        GATE_TEST(forwarded_request_stays_charged),
        GATE_TEST(count_refused_charges_attempts_that_another_limit_refuses),
        GATE_TEST(count_status_charges_only_the_listed_answers),
        GATE_TEST(shadow_limit_reports_and_stays_unseen),
        GATE_TEST(shadow_limit_never_speaks_for_a_refusal),
        GATE_TEST(shadow_mode_lets_every_refusal_through_and_names_it),
        GATE_TEST(shadow_mode_still_names_a_banned_caller_to_the_upstream),
        GATE_TEST(account_override_beats_the_plans),
        GATE_TEST(route_override_changes_the_routes_limit),
        GATE_TEST(override_keeps_a_written_burst_and_ignores_what_the_kind_lacks),
        GATE_TEST(dry_run_charges_and_reports_nothing),
        GATE_TEST(listing_gives_the_limits_that_count_a_caller),
        GATE_TEST(peak_follows_the_file_and_the_overrides),
        GATE_TEST(head_is_charged_as_get),
        GATE_TEST(plan_and_route_limits_of_one_name_are_charged_and_shown_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
