#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <pthread.h>

#include "base/clock.h"
#include "control/monitor/activity.h"
#include "control/monitor/callers.h"
#include "control/monitor/refusal_log.h"
#include "control/monitor/shadow.h"
#include "support/configuration.h"
#include "support/verdicts.h"

#define DAY_US (86400 * US_PER_S)

enum { WORKERS = 2, RACING_REQUESTS = 15000 };

static struct reactor *reactor;
static const struct policy *policy;
static struct activity *activity;
static const struct activity_records *records;

static int set_up(UNUSED void **state)
{
    struct error error;

    policy = configuration_of("'refusal_log': '/dev/null', 'routes': [{'match': '/a', 'limits': "
                              "{'create': {'per': 'key', 'kind': 'fixed', 'rate': '1/min'}}, "
                              "'auth': 'required'}, {'match': '/b'}], 'plans': {'pro': {}}");
    assert_int_equal(reactor_create(&reactor, &error), 0);
    assert_int_equal(activity_create(reactor, policy, WORKERS, &activity, &error), 0);
    records = activity_records(activity);
    return 0;
}

static int tear_down(UNUSED void **state)
{
    activity_destroy(activity);
    reactor_destroy(reactor);
    policy_release(policy);
    return 0;
}

static void record(unsigned worker, struct verdict verdict, unsigned times)
{
    while (times--)
        activity_record(activity_recorder(activity, worker), &verdict);
}

static struct verdict shadowed_from(uint32_t client, const char *account)
{
    struct verdict verdict = verdict_from(policy, client, PROBLEM_NONE);

    verdict.shadowed = PROBLEM_OVER_LIMIT;
    verdict.refuser = policy->routes[0].limits.items;
    verdict.account = slice_of(account);
    verdict.plan = account ? SLICE("pro") : SLICE("");
    return verdict;
}

static uint64_t count_on(const char *label, enum request_outcome outcome)
{
    return totals_of_row(records->totals, totals_find_row(records->totals, slice_of(label)))
        .of[outcome];
}

static cJSON *read_callers(void)
{
    struct json_writer json = members_open();

    callers_report(records->callers, &json);
    return members_parse(&json);
}

static cJSON *read_shadow(int64_t later_us)
{
    struct json_writer json = members_open();

    shadow_report(records->shadow, clock_wall_us() + later_us, &json);
    return members_parse(&json);
}

static void totals_follow_a_route_that_moves(UNUSED void **state)
{
    const struct policy *reordered = configuration_of("'routes': [{'match':'/b'}, {'match':'/a'}]");

    record(0, verdict_from(policy, 1, PROBLEM_NONE), 3);
    activity_set_policy(activity, reordered);
    record(0, verdict_from(reordered, 1, PROBLEM_NONE), 5);
    /* A request that began before the reload. */
    record(0, verdict_from(policy, 1, PROBLEM_OVER_LIMIT), 1);
    record(1, verdict_from(policy, 1, PROBLEM_NONE), 1);

    assert_int_equal(count_on("/a", REQUEST_PASSED), 4);
    assert_int_equal(count_on("/a", REQUEST_REFUSED), 1);
    assert_int_equal(count_on("/b", REQUEST_PASSED), 5);
    assert_int_equal(totals_of_reason(records->totals, PROBLEM_OVER_LIMIT).of[REQUEST_REFUSED], 1);
    policy_release(reordered);
}

static void labels_past_the_bound_share_a_row(UNUSED void **state)
{
    CLEANUP(buffer_free) struct buffer label = {0};
    struct route route = {0};
    struct policy changing = {.routes = &route, .route_count = 1, .ipv6_prefix = 64};

    for (unsigned i = 0; i < TOTALS_ROWS_MAX + 10; i++) {
        label.length = 0;
        buffer_printf(&label, "/%u", i);
        route.label = slice_of(buffer_string(&label));
        totals_add_routes(records->totals, &changing);
        record(0, verdict_from(&changing, 1, PROBLEM_NONE), 1);
    }

    assert_int_equal(totals_of_row(records->totals, ROW_OTHER_ROUTES).of[REQUEST_PASSED],
                     10 + ROW_FIRST_ROUTE + policy->route_count);
    assert_int_equal(count_on("/7", REQUEST_PASSED), 1);
}

static void light_callers_are_exact_and_gone_after_the_window(UNUSED void **state)
{
    record(0, shadowed_from(1, "acme"), 7);
    record(1, verdict_from(policy, 1, PROBLEM_OVER_LIMIT), 2);
    for (int second = 0; second < CALLERS_WINDOW_S; second++)
        callers_advance(records->callers);

    CLEANUP(json_free) cJSON *report = read_callers();
    assert_string_equal(cell_text(report, "accounts", 0, "account"), "acme");
    assert_string_equal(cell_text(report, "addresses", 0, "address"), "10.0.0.1");
    assert_int_equal(cell_count(report, "addresses", 0, "passed"), 7);
    assert_int_equal(cell_count(report, "addresses", 0, "refused"), 2);

    callers_advance(records->callers);
    CLEANUP(json_free) cJSON *later = read_callers();
    assert_null(cell_of(later, "addresses", 0, "address"));
    assert_null(cell_of(later, "accounts", 0, "account"));
}

static void an_ipv6_network_is_one_caller(UNUSED void **state)
{
    struct verdict verdict = verdict_from(policy, 0, PROBLEM_NONE);

    assert_true(address_parse(SLICE("2001:db8::1"), &verdict.client));
    record(0, verdict, 1);
    assert_true(address_parse(SLICE("2001:db8::2"), &verdict.client));
    record(0, verdict, 1);
    callers_advance(records->callers);

    CLEANUP(json_free) cJSON *report = read_callers();
    assert_string_equal(cell_text(report, "addresses", 0, "address"), "2001:db8::/64");
    assert_int_equal(cell_count(report, "addresses", 0, "passed"), 2);
}

/* The bounds are eight standard deviations wide. Taking turns would fool a fixed stride. */
static void sampling_weighs_heavy_callers_fairly(UNUSED void **state)
{
    for (uint32_t i = 0; i < 200000; i++)
        record(0, verdict_from(policy, i % 2 ? 1 : 2 + i, PROBLEM_NONE), 1);
    callers_advance(records->callers);

    CLEANUP(json_free) cJSON *report = read_callers();
    assert_string_equal(cell_text(report, "addresses", 0, "address"), "10.0.0.1");
    assert_in_range(cell_count(report, "addresses", 0, "passed"), 65000, 135000);
}

static void a_flood_of_strangers_hides_no_customer_from_the_shadow_report(UNUSED void **state)
{
    record(0, shadowed_from(1, "acme"), 1);
    for (uint32_t i = 0; i < 20000; i++) {
        record(i % WORKERS, shadowed_from(i, NULL), 2);
        if (i % 200 == 0)
            shadow_advance(records->shadow, 0);
    }

    CLEANUP(json_free) cJSON *report = read_shadow(0);
    assert_int_equal(cell_count(report, "limits", 0, "count"), 40001);
    assert_string_equal(cell_text(report, "limits", 0, "limit"), "create");
    assert_string_equal(cell_text(report, "callers", SHADOW_LISTED_MAX, "caller"), "acme");
    assert_string_equal(cell_text(report, "callers", SHADOW_LISTED_MAX, "plan"), "pro");
    assert_int_equal(cJSON_GetObjectItem(report, "unlisted")->valueint,
                     40000 - 2 * SHADOW_LISTED_MAX);
}

static void the_shadow_report_forgets_strangers_after_a_day(UNUSED void **state)
{
    struct key_hash key = key_hash_of(SLICE("abc"));
    struct verdict keyed = shadowed_from(2, NULL);

    keyed.key = &key;
    record(0, shadowed_from(1, NULL), 3);
    record(0, keyed, 2);
    record(0, shadowed_from(3, "acme"), 1);

    CLEANUP(json_free) cJSON *before = read_shadow(DAY_US - 60 * US_PER_S);
    assert_string_equal(cell_text(before, "callers", 0, "caller"), "10.0.0.1");
    assert_string_equal(cell_text(before, "callers", 1, "caller"),
                        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");

    CLEANUP(json_free) cJSON *after = read_shadow(DAY_US + US_PER_S);
    assert_string_equal(cell_text(after, "callers", 0, "caller"), "acme");
    assert_null(cell_of(after, "callers", 1, "caller"));
    assert_int_equal(cell_count(after, "limits", 0, "count"), 6);
}

static void *record_many(void *worker)
{
    for (uint32_t i = 0; i < RACING_REQUESTS / 3; i++) {
        record((unsigned)(uintptr_t)worker, verdict_from(policy, i, PROBLEM_NONE), 1);
        record((unsigned)(uintptr_t)worker, verdict_from(policy, i, PROBLEM_BANNED), 1);
        record((unsigned)(uintptr_t)worker, shadowed_from(i, "acme"), 1);
    }
    return NULL;
}

static void nothing_is_lost_while_workers_race_with_readers_and_reloads(UNUSED void **state)
{
    pthread_t threads[WORKERS];

    for (uintptr_t i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_many, (void *)i), 0);
    for (size_t i = 0; i < WORKERS; i++) {
        while (pthread_tryjoin_np(threads[i], NULL) != 0) {
            callers_advance(records->callers);
            refusal_log_advance(records->refusal_log);
            activity_set_policy(activity, policy);
            cJSON_Delete(read_callers());
            cJSON_Delete(read_shadow(0));
            uv_run(&reactor->loop, UV_RUN_NOWAIT);
        }
    }

    CLEANUP(json_free) cJSON *report = read_shadow(0);
    assert_int_equal(cell_count(report, "callers", 0, "count"), WORKERS * RACING_REQUESTS / 3);
    for (enum request_outcome outcome = 0; outcome < REQUEST_OUTCOME_COUNT; outcome++)
        assert_int_equal(count_on("/a", outcome), WORKERS * RACING_REQUESTS / 3);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(totals_follow_a_route_that_moves),
        TEST(labels_past_the_bound_share_a_row),
        TEST(light_callers_are_exact_and_gone_after_the_window),
        TEST(an_ipv6_network_is_one_caller),
        TEST(sampling_weighs_heavy_callers_fairly),
        TEST(a_flood_of_strangers_hides_no_customer_from_the_shadow_report),
        TEST(the_shadow_report_forgets_strangers_after_a_day),
        TEST(nothing_is_lost_while_workers_race_with_readers_and_reloads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
