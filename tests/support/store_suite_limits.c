#include "support/store_suite.h"

#define GUEST rule_of(LIMIT_BUCKET, "1/15s", 4)
#define FREE rule_of(LIMIT_BUCKET, "1/75s", 4)
#define PRO rule_of(LIMIT_BUCKET, "5/s", 100)
#define LINKS name_for_account("links", "acme")

static struct limit_standing ask(struct store_rig *rig, struct limit_rule rule,
                                 enum decision_outcome expected)
{
    struct counter_name name = LINKS;
    struct limit_check check = {.rule = rule, .cost = 1};

    assert_int_equal(rig_decide(rig, DECISION_ENFORCE, 1, &name, &check), expected);
    return check.standing;
}

static void a_guest_is_told_what_remains_and_when_it_is_full(void **state)
{
    static const uint32_t remaining[] = {3, 2, 1, 0, 0};
    static const int64_t full_s[] = {15, 30, 45, 60, 60};

    for (size_t i = 0; i < 5; i++) {
        struct limit_standing standing =
            ask(*state, GUEST, i < 4 ? OUTCOME_PASSED : OUTCOME_REFUSED);

        assert_int_equal(standing.remaining, remaining[i]);
        assert_int_equal(standing.full_us, full_s[i] * US_PER_S);
    }
    rig_set_time(14.5);
    assert_int_equal(ask(*state, GUEST, OUTCOME_REFUSED).wait_us, US_PER_S / 2);
    rig_set_time(15);
    ask(*state, GUEST, OUTCOME_PASSED);
}

static void a_refusal_leaves_the_day_quota_alone(void **state)
{
    const struct counter_name names[] = {name_for_account("minute", "acme"),
                                         name_for_account("day", "acme")};
    struct limit_check checks[] = {{.rule = rule_of(LIMIT_FIXED, "120/min", 0), .cost = 1},
                                   {.rule = rule_of(LIMIT_FIXED, "10000/day", 0), .cost = 1}};
    unsigned passed = 0;

    for (int i = 0; i < 500; i++)
        passed += rig_decide(*state, DECISION_ENFORCE, 2, names, checks) == OUTCOME_PASSED;
    assert_int_equal(passed, 120);
    assert_int_equal(rig_remaining(*state, names[1], checks[1].rule), 9880);
}

static void rolling_spans_the_minute_that_fixed_starts_afresh(void **state)
{
    struct limit_rule rolling = rule_of(LIMIT_ROLLING, "12/min", 0);
    struct limit_rule fixed = rule_of(LIMIT_FIXED, "12/min", 0);

    rig_set_time(59);
    assert_int_equal(rig_spend(*state, LINKS, rolling, 12), 12);
    assert_int_equal(rig_spend(*state, LINKS, fixed, 12), 12);
    rig_set_time(60);
    assert_int_equal(rig_spend(*state, LINKS, rolling, 12), 0);
    assert_int_equal(rig_spend(*state, LINKS, fixed, 12), 12);
}

static void a_rolling_window_keeps_every_slot(void **state)
{
    struct limit_rule rule = rule_of(LIMIT_ROLLING, "60/min", 0);

    for (int second = 0; second < 60; second++) {
        rig_set_time(second);
        assert_int_equal(rig_spend(*state, LINKS, rule, 1), 1);
    }
    rig_restart(*state);
    for (int second = 60; second < 120; second++) {
        rig_set_time(second);
        assert_int_equal(rig_spend(*state, LINKS, rule, 2), 1);
    }
}

static void limits_of_one_name_share_a_counter(void **state)
{
    struct limit_rule get = rule_of(LIMIT_ROLLING, "4/min", 0);
    const struct counter_name names[] = {LINKS, LINKS};
    struct limit_check checks[] = {{.rule = get, .cost = 1},
                                   {.rule = rule_of(LIMIT_ROLLING, "2/min", 0), .cost = 1}};

    assert_int_equal(rig_decide(*state, DECISION_ENFORCE, 2, names, checks), OUTCOME_PASSED);
    assert_int_equal(rig_remaining(*state, LINKS, get), 3);
    assert_int_equal(rig_spend(*state, LINKS, checks[1].rule, 2), 1);
    assert_int_equal(rig_spend(*state, LINKS, get, 3), 2);
}

static void subjects_and_limits_are_counted_apart(void **state)
{
    struct address address = address_of("203.0.113.9");
    struct counter_name header = LINKS;

    header.subject = (struct subject){.kind = SUBJECT_HEADER, .id = SLICE("acme")};

    const struct counter_name names[] = {LINKS,
                                         header,
                                         name_for_account("links", "Acme"),
                                         name_for_account("linksa", "cme"),
                                         name_for_address("links", &address),
                                         {SLICE("links"), {.kind = SUBJECT_ALL}}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(rig_spend(*state, names[i], GUEST, 5), 4);
}

static void a_change_of_plan_keeps_the_balance_up_to_the_new_size(void **state)
{
    assert_int_equal(rig_spend(*state, LINKS, PRO, 1), 1);
    assert_int_equal(rig_spend(*state, LINKS, FREE, 6), 4);
    assert_int_equal(ask(*state, PRO, OUTCOME_REFUSED).wait_us, 200 * US_PER_MS);
    rig_set_time(0.2);
    assert_int_equal(rig_spend(*state, LINKS, PRO, 2), 1);
}

static void extreme_rates_do_not_overflow(void **state)
{
    struct limit_rule fast = rule_of(LIMIT_BUCKET, "1000000000/s", 0);
    struct limit_rule slow = rule_of(LIMIT_BUCKET, "1/30d", 0);
    struct counter_name other = name_for_account("fast", "acme");

    assert_int_equal(rig_spend(*state, other, fast, 1), 1);
    assert_int_equal(rig_remaining(*state, other, fast), 999999999);
    ask(*state, slow, OUTCOME_PASSED);
    assert_int_equal(ask(*state, slow, OUTCOME_REFUSED).wait_us, 30 * 86400 * US_PER_S);
    rig_set_time(365 * 86400);
    assert_int_equal(rig_remaining(*state, other, fast), 1000000000);
    assert_int_equal(rig_spend(*state, LINKS, slow, 2), 1);
}

static void a_peek_charges_nothing_and_force_charges_without_room(void **state)
{
    struct counter_name name = LINKS;
    struct limit_check check = {.rule = rule_of(LIMIT_FIXED, "2/min", 0), .cost = 2};

    assert_int_equal(rig_decide(*state, DECISION_PEEK, 1, &name, &check), OUTCOME_PASSED);
    assert_int_equal(rig_spend(*state, name, check.rule, 1), 1);
    assert_int_equal(rig_decide(*state, DECISION_PEEK, 1, &name, &check), OUTCOME_REFUSED);
    assert_int_equal(rig_decide(*state, DECISION_FORCE, 1, &name, &check), OUTCOME_PASSED);
    assert_int_equal(rig_remaining(*state, name, rule_of(LIMIT_FIXED, "10/min", 0)), 7);
}

static enum decision_outcome spend_privately(struct store_rig *rig, struct limit_rule rule)
{
    struct counter_name name = LINKS;
    struct limit_check check = {.rule = rule, .cost = rule.size};
    struct limit_question question = {.count = 1, .names = &name, .checks = &check};

    store_decide_privately(rig->session, &question);
    return question.outcome;
}

static void private_counters_are_apart_and_not_saved(void **state)
{
    assert_int_equal(spend_privately(*state, GUEST), OUTCOME_PASSED);
    assert_int_equal(spend_privately(*state, GUEST), OUTCOME_REFUSED);
    assert_int_equal(rig_remaining(*state, LINKS, GUEST), 4);
    rig_restart(*state);
    assert_int_equal(spend_privately(*state, GUEST), OUTCOME_PASSED);
}

static void a_reset_forgets_every_kind_for_one_subject(void **state)
{
    struct store_rig *rig = *state;
    struct counter_name name = LINKS;
    struct counter_name other = name_for_account("links", "other");

    for (enum limit_kind kind = LIMIT_BUCKET; kind <= LIMIT_ROLLING; kind++)
        assert_int_equal(rig_spend(rig, name, rule_of(kind, "3/h", 0), 4), 3);
    rig_spend(rig, other, GUEST, 4);
    spend_privately(rig, GUEST);
    assert_int_equal(store_reset_counters(rig->store, &name, 1, &rig->error), 0);
    for (enum limit_kind kind = LIMIT_BUCKET; kind <= LIMIT_ROLLING; kind++)
        assert_int_equal(rig_spend(rig, name, rule_of(kind, "3/h", 0), 4), 3);
    assert_int_equal(spend_privately(rig, GUEST), OUTCOME_PASSED);
    assert_int_equal(rig_remaining(rig, other, GUEST), 0);
}

static void counters_survive_a_restart(void **state)
{
    struct address address = address_of("2001:db8::");
    const struct counter_name names[] = {LINKS, name_for_address("links", &address)};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (enum limit_kind kind = LIMIT_BUCKET; kind <= LIMIT_ROLLING; kind++)
            rig_spend(*state, names[i], rule_of(kind, "10/day", 0), 3);
    rig_restart(*state);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (enum limit_kind kind = LIMIT_BUCKET; kind <= LIMIT_ROLLING; kind++)
            assert_int_equal(rig_remaining(*state, names[i], rule_of(kind, "10/day", 0)), 7);
}

int store_suite_limits(const char *name)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_guest_is_told_what_remains_and_when_it_is_full),
        STORE_TEST(a_refusal_leaves_the_day_quota_alone),
        STORE_TEST(rolling_spans_the_minute_that_fixed_starts_afresh),
        STORE_TEST(a_rolling_window_keeps_every_slot),
        STORE_TEST(limits_of_one_name_share_a_counter),
        STORE_TEST(subjects_and_limits_are_counted_apart),
        STORE_TEST(a_change_of_plan_keeps_the_balance_up_to_the_new_size),
        STORE_TEST(extreme_rates_do_not_overflow),
        STORE_TEST(a_peek_charges_nothing_and_force_charges_without_room),
        STORE_TEST(private_counters_are_apart_and_not_saved),
        STORE_TEST(a_reset_forgets_every_kind_for_one_subject),
        STORE_TEST(counters_survive_a_restart),
    };

    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}
