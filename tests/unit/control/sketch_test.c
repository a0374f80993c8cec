#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/macros.h"
#include "control/monitor/sketch.h"

static const struct sketch_size SIZE = {512, 8};
static const struct tally ONCE = {.passed = 1};

static struct slice key_of(const uint32_t *number)
{
    return (struct slice){(const char *)number, sizeof *number};
}

static uint32_t number_of(const struct sketch_entry *entry)
{
    uint32_t number;

    memcpy(&number, entry->key.data, sizeof number);
    return number;
}

static void few_keys_are_counted_exactly_and_ranked(UNUSED void **state)
{
    CLEANUP(sketch_free) struct sketch sketch;
    const struct sketch_entry *ranked[3];

    assert_true(sketch_init(&sketch, SIZE));
    for (uint32_t key = 1; key <= 8; key++)
        for (uint32_t i = 0; i < key; i++)
            sketch_add(&sketch, key_of(&key), (struct tally){.passed = 1, .refused = 2});

    assert_int_equal(sketch_rank(&sketch, ranked, 0, 3), 3);
    for (uint32_t i = 0; i < 3; i++) {
        assert_int_equal(number_of(ranked[i]), 8 - i);
        assert_int_equal(ranked[i]->tally.passed, 8 - i);
        assert_int_equal(ranked[i]->tally.refused, 2 * (8 - i));
    }
}

static void heavy_keys_that_start_late_stand_out_of_a_flood(UNUSED void **state)
{
    CLEANUP(sketch_free) struct sketch sketch;
    const struct sketch_entry *ranked[5];

    assert_true(sketch_init(&sketch, SIZE));
    for (uint32_t i = 0; i < 200000; i++) {
        uint32_t key = i >= 100000 && i % 100 < 4 ? i % 100 : 100 + i;

        sketch_add(&sketch, key_of(&key), ONCE);
    }

    assert_int_equal(sketch.count, SIZE.keys);
    sketch_rank(&sketch, ranked, 0, 5);
    for (size_t i = 0; i < 4; i++) {
        assert_in_range(number_of(ranked[i]), 0, 3);
        assert_in_range(ranked[i]->tally.passed, 950, 1000);
    }
    assert_int_equal(ranked[4]->tally.passed, 1);
}

static void a_key_that_leaves_is_wiped(UNUSED void **state)
{
    CLEANUP(sketch_free) struct sketch sketch;

    assert_true(sketch_init(&sketch, SIZE));
    sketch_add(&sketch, SLICE("old"), (struct tally){.passed = 1, .last_us = 9});
    sketch_add(&sketch, SLICE("new and too long"), (struct tally){.passed = 1, .last_us = 10});

    sketch_expire(&sketch, 10);
    assert_null(memmem(sketch.keys, SIZE.keys * SIZE.key_bytes, "old", 3));
    assert_non_null(memmem(sketch.keys, SIZE.keys * SIZE.key_bytes, "new and ", 8));

    sketch_clear(&sketch);
    assert_null(memmem(sketch.keys, SIZE.keys * SIZE.key_bytes, "new", 3));
    assert_int_equal(sketch.count, 0);
}

static void *add_many(void *feed)
{
    for (int i = 0; i < 100000; i++)
        sketch_feed_add(feed, SLICE("acme"), ONCE);
    return NULL;
}

static void a_feed_loses_nothing_while_it_is_drained(UNUSED void **state)
{
    CLEANUP(sketch_feed_free) struct sketch_feed feed;
    CLEANUP(sketch_free) struct sketch sum;
    const struct sketch_entry *ranked[2];
    pthread_t adder;

    assert_true(sketch_feed_init(&feed, SIZE));
    assert_true(sketch_init(&sum, SIZE));
    assert_int_equal(pthread_create(&adder, NULL, add_many, &feed), 0);
    while (pthread_tryjoin_np(adder, NULL) != 0)
        sketch_feed_drain(&feed, &sum);
    sketch_feed_drain(&feed, &sum);

    assert_int_equal(sketch_rank(&sum, ranked, 0, 2), 1);
    assert_int_equal(ranked[0]->tally.passed, 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_keys_are_counted_exactly_and_ranked),
        cmocka_unit_test(heavy_keys_that_start_late_stand_out_of_a_flood),
        cmocka_unit_test(a_key_that_leaves_is_wiped),
        cmocka_unit_test(a_feed_loses_nothing_while_it_is_drained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
