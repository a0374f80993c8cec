#include "base/clock.h"
#include "base/metrics.h"
#include "gate/accepted_keys.h"
#include "support/gate_site.h"

#define START_US (SITE_EPOCH_S * US_PER_S)

static const struct address home = {{1}}, elsewhere = {{2}};

static int create_memory(void **state)
{
    *state = gate_memory_create();
    return *state ? 0 : -1;
}

static int destroy_memory(void **state)
{
    gate_memory_destroy(*state);
    return 0;
}

static struct key_hash key_number(size_t number)
{
    return key_hash_of((struct slice){(const char *)&number, sizeof number});
}

static void acceptance_is_for_one_key_at_one_address(void **state)
{
    struct key_hash key = key_number(1), other = key_number(2);

    accepted_keys_note(*state, &key, &home, START_US);
    assert_int_equal(accepted_keys_recall(*state, &key, &home, START_US), ACCEPTED_THIS_SECOND);
    assert_int_equal(accepted_keys_recall(*state, &key, &home, START_US - 1), ACCEPTED_THIS_SECOND);
    assert_int_equal(accepted_keys_recall(*state, &key, &elsewhere, START_US), ACCEPTED_NEVER);
    assert_int_equal(accepted_keys_recall(*state, &other, &home, START_US), ACCEPTED_NEVER);
    accepted_keys_forget(*state, &key, &home);
    assert_int_equal(accepted_keys_recall(*state, &key, &home, START_US), ACCEPTED_NEVER);
}

static void note_keys(struct gate_memory *memory, size_t first, size_t count, int64_t now_us)
{
    for (size_t i = first; i < first + count; i++) {
        struct key_hash key = key_number(i);

        accepted_keys_note(memory, &key, &home, now_us);
    }
}

static void full_table_counts_what_it_drops_and_keeps_the_newer(void **state)
{
    note_keys(*state, 1000, 600000, START_US);
    assert_in_range(metric_total(METRIC_ACCEPTED_KEYS_DISPLACED), 600000 - 524288, 150000);
    note_keys(*state, 0, 1000, START_US + US_PER_S);
    for (size_t i = 0; i < 1000; i++) {
        struct key_hash key = key_number(i);

        assert_int_equal(accepted_keys_recall(*state, &key, &home, START_US + 2 * US_PER_S),
                         ACCEPTED_LATELY);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(acceptance_is_for_one_key_at_one_address),
        cmocka_unit_test(full_table_counts_what_it_drops_and_keeps_the_newer),
    };

    return cmocka_run_group_tests(tests, create_memory, destroy_memory);
}
