#include "support/store_suite.h"

#define FREE rule_of(LIMIT_BUCKET, "1/75s", 4)

/* A counter that is all zeros is started. Returns how many passed, and the last standing. */
static unsigned spend(struct counter *counter, struct limit_rule rule, double at_s, unsigned tries,
                      struct limit_standing *standing)
{
    struct limit_check check = {.rule = rule, .cost = 1};
    unsigned passed = 0;

    rig_set_time(at_s);
    if (!counter->kind)
        counter_start(counter, &rule, rig_now_us());
    while (tries--)
        passed += decision_make(DECISION_ENFORCE, &check, &counter, 1, rig_now_us());
    if (standing)
        *standing = check.standing;
    return passed;
}

static void waits_are_rounded_up_and_true(void **state UNUSED)
{
    static const struct {
        const char *rate;
        uint32_t burst;
        double at_s;
        int64_t wait_s;
    } rows[] = {
        {"1/15s", 4, 0.4, 15}, {"1/15s", 4, 14.5, 1}, {"1/75s", 4, 10, 65}, {"5/s", 100, 0, 1}};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct limit_rule rule = rule_of(LIMIT_BUCKET, rows[i].rate, rows[i].burst);
        struct counter counter = {0};
        struct limit_standing standing;

        assert_int_equal(spend(&counter, rule, 0, rule.size, NULL), rule.size);
        assert_int_equal(spend(&counter, rule, rows[i].at_s, 1, &standing), 0);
        assert_int_equal(clock_ceil_s(standing.wait_us), rows[i].wait_s);
        assert_int_equal(spend(&counter, rule, rows[i].at_s + (double)rows[i].wait_s, 1, NULL), 1);
    }
}

static void frequent_tries_lose_no_fraction(void **state UNUSED)
{
    struct counter counter = {0};
    unsigned passed = 0;

    spend(&counter, FREE, 0, 4, NULL);
    for (int second = 1; second <= 3600; second++)
        passed += spend(&counter, FREE, second, 1, NULL);
    assert_int_equal(passed, 48);
}

static void a_clock_that_steps_back_and_forth_gains_nothing(void **state UNUSED)
{
    for (enum limit_kind kind = LIMIT_BUCKET; kind <= LIMIT_ROLLING; kind++) {
        struct limit_rule rule = rule_of(kind, "4/min", 0);
        struct counter counter = {0};
        struct limit_standing standing;

        assert_int_equal(spend(&counter, rule, 0, 5, NULL), 4);
        assert_int_equal(spend(&counter, rule, -60, 1, &standing), 0);
        assert_in_range(standing.wait_us, 1, 60 * US_PER_S);
        assert_int_equal(spend(&counter, rule, 0, 1, NULL), 0);

        /* A clock that is corrected by a day does not lock anyone out for that day. */
        assert_int_equal(spend(&counter, rule, -86400, 1, NULL), 0);
        assert_int_equal(spend(&counter, rule, -86400 + 60, 5, NULL), 4);
    }
}

static void a_limit_cut_below_its_usage_has_nothing_left_and_a_true_wait(void **state UNUSED)
{
    for (enum limit_kind kind = LIMIT_FIXED; kind <= LIMIT_ROLLING; kind++) {
        struct limit_rule cut = rule_of(kind, "10/min", 0);
        struct counter counter = {0};
        struct limit_standing standing;

        for (int second = 0; second < 50; second++)
            spend(&counter, rule_of(kind, "120/min", 0), second, 1, NULL);
        assert_int_equal(spend(&counter, cut, 50, 1, &standing), 0);
        assert_int_equal(standing.remaining, 0);

        double free_at_s = 50 + (double)standing.wait_us / 1e6;
        assert_int_equal(spend(&counter, cut, free_at_s - 1e-6, 1, NULL), 0);
        assert_int_equal(spend(&counter, cut, free_at_s, 1, NULL), 1);
    }
}

static void a_month_ends_with_the_calendars(void **state UNUSED)
{
    struct counter counter = {0};
    struct limit_standing standing;

    assert_int_equal(spend(&counter, rule_of(LIMIT_FIXED, "1/month", 0), 0, 2, &standing), 1);
    assert_int_equal(RIG_EPOCH_US + standing.wait_us, 1764547200 * US_PER_S); /* 2025-12-01 */
}

static void a_refusal_charges_only_what_counts_refusals(void **state UNUSED)
{
    struct limit_check checks[] = {
        {.rule = rule_of(LIMIT_FIXED, "1/min", 0), .cost = 1},
        {.rule = rule_of(LIMIT_FIXED, "1/day", 0), .cost = 1},
        {.rule = rule_of(LIMIT_FIXED, "9/day", 0), .cost = 1},
        {.rule = rule_of(LIMIT_FIXED, "9/day", 0), .cost = 1, .count_refused = true},
        {.rule = rule_of(LIMIT_FIXED, "9/day", 0), .cost = 1, .room_only = true},
        {.rule = rule_of(LIMIT_FIXED, "1/month", 0), .cost = 2, .shadow = true},
    };
    static const uint32_t remaining[] = {0, 0, 8, 7, 9, 1};
    struct counter counters[COUNT_OF(checks)];
    struct counter *pointers[COUNT_OF(checks)];

    for (size_t i = 0; i < COUNT_OF(checks); i++)
        counter_start(pointers[i] = &counters[i], &checks[i].rule, RIG_EPOCH_US);
    assert_true(decision_make(DECISION_ENFORCE, checks, pointers, COUNT_OF(checks), RIG_EPOCH_US));
    assert_false(decision_make(DECISION_ENFORCE, checks, pointers, COUNT_OF(checks), RIG_EPOCH_US));
    assert_int_equal(decision_refuser(checks, COUNT_OF(checks)), 1);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        assert_int_equal(checks[i].standing.remaining, remaining[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waits_are_rounded_up_and_true),
        cmocka_unit_test(frequent_tries_lose_no_fraction),
        cmocka_unit_test(a_clock_that_steps_back_and_forth_gains_nothing),
        cmocka_unit_test(a_limit_cut_below_its_usage_has_nothing_left_and_a_true_wait),
        cmocka_unit_test(a_month_ends_with_the_calendars),
        cmocka_unit_test(a_refusal_charges_only_what_counts_refusals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
