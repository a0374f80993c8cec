/* Bans, allows and exempt prefixes: how they overlap, end, and fill the table. */
#include <stdlib.h>

#include "store/records.h"
#include "support/filter.h"

static enum packet_outcome outcome_for(const struct filter *filter, const char *source)
{
    return filter_judge(filter, &(struct packet){.source = filter_address(source)});
}

static void an_allow_beats_any_ban_and_families_stay_apart(void **state)
{
    struct filter *filter = *state;

    filter_list(filter, KERNEL_BANS, "::/0", INT64_MAX);
    assert_int_equal(outcome_for(filter, "2001:db8::1"), OUTCOME_BANNED);
    assert_int_equal(outcome_for(filter, "198.51.100.8"), OUTCOME_WITHIN_LIMITS);
    filter_list(filter, KERNEL_BANS, "198.51.100.0/24", INT64_MAX);
    filter_list(filter, KERNEL_ALLOWS, "198.51.100.7", INT64_MAX);
    assert_int_equal(outcome_for(filter, "198.51.100.7"), OUTCOME_ALLOWED);
    assert_int_equal(outcome_for(filter, "198.51.100.8"), OUTCOME_BANNED);
    filter_list(filter, KERNEL_ALLOWS, "0.0.0.0/0", INT64_MAX);
    assert_int_equal(outcome_for(filter, "198.51.100.8"), OUTCOME_ALLOWED);
    assert_int_equal(outcome_for(filter, "2001:db8::1"), OUTCOME_BANNED);
}

static void entries_end_on_time_and_hide_no_others(void **state)
{
    struct filter *filter = *state;

    filter_list(filter, KERNEL_ALLOWS, "203.0.113.9", filter->now_us + US_PER_S);
    filter_list(filter, KERNEL_BANS, "203.0.113.9", filter->now_us + 2 * US_PER_S);
    filter_list(filter, KERNEL_BANS, "203.0.0.0/16", filter->now_us + 3 * US_PER_S);
    assert_int_equal(outcome_for(filter, "203.0.113.9"), OUTCOME_ALLOWED);
    filter_advance(filter, 3 * US_PER_S - 1);
    assert_int_equal(outcome_for(filter, "203.0.113.9"), OUTCOME_BANNED);
    filter_advance(filter, 1);
    assert_int_equal(outcome_for(filter, "203.0.113.9"), OUTCOME_WITHIN_LIMITS);
}

static void the_real_clock_agrees_with_the_wall(void **state)
{
    struct filter *filter = *state;
    struct kernel *stopped = filter->kernel;
    struct error error;

    assert_int_equal(kernel_open(&filter->settings, &filter->kernel, &error), 0);
    kernel_close(stopped);
    filter_list(filter, KERNEL_BANS, "192.0.2.1", clock_wall_us() - US_PER_S);
    filter_list(filter, KERNEL_BANS, "192.0.2.2", clock_wall_us() + 10 * US_PER_S);
    assert_int_equal(outcome_for(filter, "192.0.2.1"), OUTCOME_WITHIN_LIMITS);
    assert_int_equal(outcome_for(filter, "192.0.2.2"), OUTCOME_BANNED);
}

static void an_exempt_prefix_is_apart_from_an_allow_of_it(void **state)
{
    struct filter *filter = *state;
    struct prefix proxies = filter_prefix("10.0.0.0/8");

    filter->settings.exempt = &proxies;
    filter->settings.exempt_count = 1;
    filter_set_limit(filter, KERNEL_CONNECTIONS, "1/h", 1);
    filter_list(filter, KERNEL_BANS, "10.1.2.3", INT64_MAX);
    filter_list(filter, KERNEL_ALLOWS, "10.0.0.0/8", INT64_MAX);
    filter_list(filter, KERNEL_ALLOWS, "10.0.0.0/8", 0);
    assert_int_equal(filter_passes(filter, "10.1.2.3", FLAG_SYN, 100), 100);
    filter->settings.exempt_count = 0;
    filter_configure(filter);
    assert_int_equal(outcome_for(filter, "10.1.2.3"), OUTCOME_BANNED);
}

static struct prefix numbered(uint32_t number)
{
    return (struct prefix){
        filter_address_to((struct filter_address){0x20010db8ULL << 32 | number, 0}), 64};
}

static void assert_sample(const struct filter *filter, uint32_t first, uint32_t end,
                          enum packet_outcome outcome)
{
    for (uint32_t i = first; i < end; i += 1 + (end - first) / 300)
        assert_int_equal(filter_judge(filter, &(struct packet){.source = numbered(i).address}),
                         outcome);
}

static void a_full_table_refuses_a_whole_batch_and_recovers(void **state)
{
    _Static_assert(LIST_ENTRIES_MAX > STORE_ACCESS_MAX, "the filter holds all that the store can");
    struct filter *filter = *state;
    struct kernel_list_change *changes = calloc(LIST_ENTRIES_MAX + 1, sizeof *changes);
    uint32_t most = LIST_ENTRIES_MAX - 10;
    struct kernel_status status;
    struct error error;

    assert_non_null(changes);
    for (uint32_t i = 0; i <= LIST_ENTRIES_MAX; i++)
        changes[i] = (struct kernel_list_change){KERNEL_BANS, numbered(i), INT64_MAX};
    assert_int_equal(kernel_change_lists(filter->kernel, changes, most, &error), 0);

    changes[most - 1].list = KERNEL_ALLOWS;
    changes[most - 2].until_us = 0;
    assert_int_equal(kernel_change_lists(filter->kernel, changes + most - 2, 13, &error), -ENOSPC);
    assert_non_null(strstr(error.text, "at most 1500000"));
    assert_sample(filter, 0, most, OUTCOME_BANNED);
    assert_sample(filter, most - 2, most, OUTCOME_BANNED);
    assert_sample(filter, most, LIST_ENTRIES_MAX, OUTCOME_WITHIN_LIMITS);

    for (uint32_t i = 0; i < 200000; i++)
        changes[i].until_us = 0;
    assert_int_equal(kernel_change_lists(filter->kernel, changes, 200000, &error), 0);
    assert_int_equal(kernel_change_lists(filter->kernel, changes + most, 11, &error), 0);
    kernel_tend(filter->kernel);
    assert_sample(filter, 0, 200000, OUTCOME_WITHIN_LIMITS);
    assert_sample(filter, 200000, LIST_ENTRIES_MAX + 1, OUTCOME_BANNED);
    kernel_read_status(filter->kernel, &status);
    assert_int_equal(status.bans, LIST_ENTRIES_MAX + 1 - 200000);
    free(changes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILTER_TEST(an_allow_beats_any_ban_and_families_stay_apart),
        FILTER_TEST(entries_end_on_time_and_hide_no_others),
        FILTER_TEST(the_real_clock_agrees_with_the_wall),
        FILTER_TEST(an_exempt_prefix_is_apart_from_an_allow_of_it),
        FILTER_TEST(a_full_table_refuses_a_whole_batch_and_recovers),
    };

    filter_require_root();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
