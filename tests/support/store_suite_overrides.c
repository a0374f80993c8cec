#include "support/store_suite.h"

static int set_burst(struct store_rig *rig, enum override_scope scope, const char *target,
                     const char *limit, uint32_t burst)
{
    struct override override = {
        scope, slice_of(target), slice_of(limit), {.burst = burst, .until_us = STORE_FOREVER}};

    return store_put_override(rig->store, &override, &rig->error);
}

/* 0 without an override. */
static uint32_t burst_of(struct store_rig *rig, enum override_scope scope, const char *target,
                         const char *limit)
{
    struct override_values values = {0};

    store_find_override(rig->session, scope, slice_of(target), slice_of(limit), rig_now_us(),
                        &values);
    return values.burst;
}

static void count_override(void *context, const struct override *override UNUSED)
{
    ++*(int *)context;
}

static int count_in_force(struct store_rig *rig)
{
    int count = 0;

    store_visit_overrides(rig->store, count_override, &count);
    return count;
}

static void each_scope_has_its_own_overrides(void **state)
{
    struct store_rig *rig = *state;

    for (enum override_scope scope = OVERRIDE_PLAN; scope <= OVERRIDE_KERNEL; scope++)
        assert_int_equal(
            set_burst(rig, scope, scope == OVERRIDE_KERNEL ? "" : "pro", "links", 10 + scope), 0);
    assert_true(rig->override_changes >= 4);
    assert_int_equal(store_remove_override(rig->store, OVERRIDE_ROUTE, SLICE("pro"), SLICE("links"),
                                           &rig->error),
                     0);
    assert_int_equal(store_remove_override(rig->store, OVERRIDE_ROUTE, SLICE("pro"), SLICE("links"),
                                           &rig->error),
                     -ENOENT);
    rig_restart(rig);
    assert_int_equal(burst_of(rig, OVERRIDE_PLAN, "pro", "links"), 10);
    assert_int_equal(burst_of(rig, OVERRIDE_ACCOUNT, "pro", "links"), 11);
    assert_int_equal(burst_of(rig, OVERRIDE_ROUTE, "pro", "links"), 0);
    assert_int_equal(burst_of(rig, OVERRIDE_KERNEL, "", "links"), 13);
    assert_int_equal(burst_of(rig, OVERRIDE_PLAN, "pro", "other"), 0);
    assert_int_equal(count_in_force(rig), 3);
}

static void only_an_accounts_name_minds_case(void **state)
{
    assert_int_equal(set_burst(*state, OVERRIDE_PLAN, "Pro", "Links", 1), 0);
    assert_int_equal(set_burst(*state, OVERRIDE_PLAN, "pRO", "LINKS", 2), 0);
    assert_int_equal(set_burst(*state, OVERRIDE_ACCOUNT, "Acme", "Links", 3), 0);
    rig_restart(*state);
    assert_int_equal(burst_of(*state, OVERRIDE_PLAN, "pro", "links"), 2);
    assert_int_equal(burst_of(*state, OVERRIDE_ACCOUNT, "Acme", "links"), 3);
    assert_int_equal(burst_of(*state, OVERRIDE_ACCOUNT, "acme", "links"), 0);
    assert_int_equal(count_in_force(*state), 2);
}

static void an_override_ends_on_time_and_the_observer_hears(void **state)
{
    struct store_rig *rig = *state;
    struct override override = {OVERRIDE_ROUTE,
                                SLICE("POST /v1/links"),
                                SLICE("links"),
                                {{50, RATE_MONTH}, 7, RIG_EPOCH_US + 3600 * US_PER_S}};
    struct override_values values;

    assert_int_equal(store_put_override(rig->store, &override, &rig->error), 0);
    rig_restart(rig);
    assert_true(store_find_override(rig->session, override.scope, override.target, override.limit,
                                    rig_now_us(), &values));
    assert_memory_equal(&values.rate, &override.values.rate, sizeof values.rate);
    assert_int_equal(values.until_us, override.values.until_us);

    unsigned changes = rig->override_changes;
    rig_set_time(3600);
    assert_int_equal(burst_of(rig, OVERRIDE_ROUTE, "POST /v1/links", "links"), 0);
    assert_int_equal(count_in_force(rig), 0);
    store_catch_up(rig->store);
    assert_true(rig->override_changes > changes);
    assert_int_equal(rig_health(rig).overrides, 0);
}

static void removing_an_account_drops_its_overrides(void **state)
{
    struct store_rig *rig = *state;

    assert_int_equal(rig_put_account(rig, "acme", "pro", NULL), 0);
    assert_int_equal(set_burst(rig, OVERRIDE_ACCOUNT, "acme", "links", 1), 0);
    assert_int_equal(set_burst(rig, OVERRIDE_ACCOUNT, "acme", "day", 2), 0);
    assert_int_equal(set_burst(rig, OVERRIDE_ACCOUNT, "acme two", "day", 3), 0);
    assert_int_equal(store_remove_account(rig->store, "acme", &rig->error), 0);
    assert_int_equal(count_in_force(rig), 1);
    rig_restart(rig);
    assert_int_equal(count_in_force(rig), 1);
    assert_int_equal(burst_of(rig, OVERRIDE_ACCOUNT, "acme two", "day"), 3);
}

static void an_override_without_a_number_or_a_name_is_refused(void **state)
{
    assert_int_equal(set_burst(*state, OVERRIDE_PLAN, "pro", "links", 0), -EINVAL);
    assert_int_equal(set_burst(*state, OVERRIDE_PLAN, "", "links", 1), -EINVAL);
    assert_int_equal(set_burst(*state, OVERRIDE_PLAN, "pro", "", 1), -EINVAL);
    assert_int_equal(set_burst(*state, OVERRIDE_KERNEL, "pro", "packets", 1), -EINVAL);
    assert_int_equal(count_in_force(*state), 0);
}

int store_suite_overrides(const char *name)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(each_scope_has_its_own_overrides),
        STORE_TEST(only_an_accounts_name_minds_case),
        STORE_TEST(an_override_ends_on_time_and_the_observer_hears),
        STORE_TEST(removing_an_account_drops_its_overrides),
        STORE_TEST(an_override_without_a_number_or_a_name_is_refused),
    };

    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}
