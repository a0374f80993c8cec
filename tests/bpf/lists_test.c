/* Bans, allows and exempt prefixes: how they overlap, end, and fill the table. */
#include <stdlib.h>

#include "store/records.h"
#include "support/filter_rig.h"

static enum packet_outcome outcome_for(const struct rig *rig, const char *source)
{
    return rig_judge(rig, &(struct packet){.source = rig_address(source)});
}

static void an_allow_beats_any_ban_and_families_stay_apart(void **state)
{
    struct rig *rig = *state;

    rig_list(rig, KERNEL_BANS, "::/0", INT64_MAX);
    assert_int_equal(outcome_for(rig, "2001:db8::1"), OUTCOME_BANNED);
    assert_int_equal(outcome_for(rig, "198.51.100.8"), OUTCOME_WITHIN_LIMITS);
    rig_list(rig, KERNEL_BANS, "198.51.100.0/24", INT64_MAX);
    rig_list(rig, KERNEL_ALLOWS, "198.51.100.7", INT64_MAX);
    assert_int_equal(outcome_for(rig, "198.51.100.7"), OUTCOME_ALLOWED);
    assert_int_equal(outcome_for(rig, "198.51.100.8"), OUTCOME_BANNED);
    rig_list(rig, KERNEL_ALLOWS, "0.0.0.0/0", INT64_MAX);
    assert_int_equal(outcome_for(rig, "198.51.100.8"), OUTCOME_ALLOWED);
    assert_int_equal(outcome_for(rig, "2001:db8::1"), OUTCOME_BANNED);
}

static void entries_end_on_time_and_hide_no_others(void **state)
{
    struct rig *rig = *state;

    rig_list(rig, KERNEL_ALLOWS, "203.0.113.9", rig->now_us + US_PER_S);
    rig_list(rig, KERNEL_BANS, "203.0.113.9", rig->now_us + 2 * US_PER_S);
    rig_list(rig, KERNEL_BANS, "203.0.0.0/16", rig->now_us + 3 * US_PER_S);
    assert_int_equal(outcome_for(rig, "203.0.113.9"), OUTCOME_ALLOWED);
    rig_advance(rig, 3 * US_PER_S - 1);
    assert_int_equal(outcome_for(rig, "203.0.113.9"), OUTCOME_BANNED);
    rig_advance(rig, 1);
    assert_int_equal(outcome_for(rig, "203.0.113.9"), OUTCOME_WITHIN_LIMITS);
}

static void the_real_clock_agrees_with_the_wall(void **state)
{
    struct rig *rig = *state;
    struct kernel *stopped = rig->kernel;
    struct error error;

    assert_int_equal(kernel_open(&rig->settings, &rig->kernel, &error), 0);
    kernel_close(stopped);
    rig_list(rig, KERNEL_BANS, "192.0.2.1", clock_wall_us() - US_PER_S);
    rig_list(rig, KERNEL_BANS, "192.0.2.2", clock_wall_us() + 10 * US_PER_S);
    assert_int_equal(outcome_for(rig, "192.0.2.1"), OUTCOME_WITHIN_LIMITS);
    assert_int_equal(outcome_for(rig, "192.0.2.2"), OUTCOME_BANNED);
}

static void an_exempt_prefix_is_apart_from_an_allow_of_it(void **state)
{
    struct rig *rig = *state;
    struct prefix proxies = rig_prefix("10.0.0.0/8");

    rig->settings.exempt = &proxies;
    rig->settings.exempt_count = 1;
    rig_set_limit(rig, KERNEL_CONNECTIONS, "1/h", 1);
    rig_list(rig, KERNEL_BANS, "10.1.2.3", INT64_MAX);
    rig_list(rig, KERNEL_ALLOWS, "10.0.0.0/8", INT64_MAX);
    rig_list(rig, KERNEL_ALLOWS, "10.0.0.0/8", 0);
    assert_int_equal(rig_passes(rig, "10.1.2.3", FLAG_SYN, 100), 100);
    rig->settings.exempt_count = 0;
    rig_configure(rig);
    assert_int_equal(outcome_for(rig, "10.1.2.3"), OUTCOME_BANNED);
}

static struct prefix numbered(uint32_t number)
{
    return (struct prefix){
        filter_address_to((struct filter_address){0x20010db8ULL << 32 | number, 0}), 64};
}

static void assert_sample(const struct rig *rig, uint32_t first, uint32_t end,
                          enum packet_outcome outcome)
{
    for (uint32_t i = first; i < end; i += 1 + (end - first) / 300)
        assert_int_equal(rig_judge(rig, &(struct packet){.source = numbered(i).address}), outcome);
}

static void a_full_table_refuses_a_whole_batch_and_recovers(void **state)
{
    _Static_assert(LIST_ENTRIES_MAX > STORE_ACCESS_MAX, "the filter holds all that the store can");
    struct rig *rig = *state;
    struct kernel_list_change *changes = calloc(LIST_ENTRIES_MAX + 1, sizeof *changes);
    uint32_t most = LIST_ENTRIES_MAX - 10;
    struct kernel_status status;
    struct error error;

    assert_non_null(changes);
    for (uint32_t i = 0; i <= LIST_ENTRIES_MAX; i++)
        changes[i] = (struct kernel_list_change){KERNEL_BANS, numbered(i), INT64_MAX};
    assert_int_equal(kernel_change_lists(rig->kernel, changes, most, &error), 0);

    changes[most - 1].list = KERNEL_ALLOWS;
    changes[most - 2].until_us = 0;
    assert_int_equal(kernel_change_lists(rig->kernel, changes + most - 2, 13, &error), -ENOSPC);
    assert_non_null(strstr(error.text, "at most 1500000"));
    assert_sample(rig, 0, most, OUTCOME_BANNED);
    assert_sample(rig, most - 2, most, OUTCOME_BANNED);
    assert_sample(rig, most, LIST_ENTRIES_MAX, OUTCOME_WITHIN_LIMITS);

    for (uint32_t i = 0; i < 200000; i++)
        changes[i].until_us = 0;
    assert_int_equal(kernel_change_lists(rig->kernel, changes, 200000, &error), 0);
    assert_int_equal(kernel_change_lists(rig->kernel, changes + most, 11, &error), 0);
    kernel_tend(rig->kernel);
    assert_sample(rig, 0, 200000, OUTCOME_WITHIN_LIMITS);
    assert_sample(rig, 200000, LIST_ENTRIES_MAX + 1, OUTCOME_BANNED);
    kernel_read_status(rig->kernel, &status);
    assert_int_equal(status.bans, LIST_ENTRIES_MAX + 1 - 200000);
    free(changes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_allow_beats_any_ban_and_families_stay_apart),
        RIG_TEST(entries_end_on_time_and_hide_no_others),
        RIG_TEST(the_real_clock_agrees_with_the_wall),
        RIG_TEST(an_exempt_prefix_is_apart_from_an_allow_of_it),
        RIG_TEST(a_full_table_refuses_a_whole_batch_and_recovers),
    };

    rig_require_root();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
