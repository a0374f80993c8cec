#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "base/macros.h"
#include "base/table.h"

enum { ITEMS = 3000 };

static struct item {
    struct table_node node;
    bool present;
    bool seen;
} items[ITEMS];

/* Three items share each hash. */
static uint64_t hash_of(size_t index)
{
    return index / 3 * UINT64_C(0x9e3779b97f4a7c15) >> 7;
}

static bool holds(const struct table *table, size_t index)
{
    struct table_node *node = table_find(table, hash_of(index));

    while (node && node != &items[index].node)
        node = table_find_next(node);
    return node != NULL;
}

static void table_matches_a_plain_array(void **state UNUSED)
{
    unsigned short seed[3] = {1, 2, 3};
    struct table table = {0};

    for (int step = 0; step < 50000; step++) {
        size_t index = (size_t)nrand48(seed) % ITEMS;

        assert_int_equal(holds(&table, index), items[index].present);
        if (items[index].present)
            table_remove(&table, &items[index].node);
        else
            assert_true(table_insert(&table, &items[index].node, hash_of(index)));
        items[index].present = !items[index].present;
    }
    table_free(&table, NULL, NULL);
}

static void mark_seen(struct table_node *node, void *context UNUSED)
{
    CONTAINER_OF(node, struct item, node)->seen = true;
}

static void scan_misses_nothing_while_the_table_grows(void **state UNUSED)
{
    struct table table = {0};
    size_t added = 0;
    size_t cursor = 0;

    for (; added < ITEMS / 10; added++)
        assert_true(table_insert(&table, &items[added].node, hash_of(added)));
    while (table_scan(&table, &cursor, 1, mark_seen, NULL))
        for (int i = 0; i < 5 && added < ITEMS; i++, added++)
            assert_true(table_insert(&table, &items[added].node, hash_of(added)));
    for (size_t i = 0; i < ITEMS / 10; i++)
        assert_true(items[i].seen);
    table_free(&table, NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_matches_a_plain_array),
        cmocka_unit_test(scan_misses_nothing_while_the_table_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
