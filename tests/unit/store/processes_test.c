/* The embedded store across processes: kill -9, and handing over to a successor. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/memory/counter_memory.h"
#include "support/store_suite.h"

#define PLENTY rule_of(LIMIT_FIXED, "4000000000/month", 0)
#define ACME name_for_account("day", "acme")

/* What a child has been told is done. */
struct acknowledged {
    atomic_uint keys, charges;
    atomic_int descriptor;
};
static struct acknowledged *shared;

/* The caller has no other thread. The child never returns. */
static pid_t start_child(void (*run)(struct store_rig *rig), struct store_rig *rig)
{
    pid_t child = fork();

    assert_true(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        alarm(60);
        run(rig);
        _exit(0);
    }
    return child;
}

static void await(pid_t child, const atomic_uint *count, unsigned wanted)
{
    while (*count < wanted) {
        assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
        sched_yield();
    }
}

static void kill_child(pid_t child)
{
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static uint32_t charges(struct store_rig *rig)
{
    return PLENTY.size - rig_remaining(rig, ACME, PLENTY);
}

static const char *numbered(unsigned number)
{
    static char name[16];

    snprintf(name, sizeof name, "%u", number);
    return name;
}

/* A reset waits for a checkpoint, so both files are always being written. */
static void write_for_ever(struct store_rig *rig)
{
    struct counter_name other = name_for_account("day", "other");

    rig_open(rig);
    for (;; shared->keys++) {
        const char *name = numbered(shared->keys);

        rig_spend(rig, ACME, PLENTY, 1);
        assert_int_equal(store_reset_counters(rig->store, &other, 1, &rig->error), 0);
        shared->charges++;
        assert_int_equal(rig_put_account(rig, name, "pro", name), 0);
    }
}

static void a_kill_at_any_point_loses_nothing_acknowledged(void **state)
{
    srand48(1);
    for (unsigned round = 1; round <= 15; round++) {
        pid_t child = start_child(write_for_ever, *state);

        /* The first rounds may strike while the files are being made or opened. */
        if (round > 4)
            await(child, &shared->keys, shared->keys + 1);
        for (int64_t end_us = clock_monotonic_us() + lrand48() % 20000;
             clock_monotonic_us() < end_us;)
            sched_yield();
        kill_child(child);
        rig_open(*state);
        for (unsigned i = 0; i < shared->keys; i++)
            assert_int_equal(rig_identify(*state, numbered(i)).status, KEY_KNOWN);
        assert_in_range(charges(*state), shared->charges, shared->charges + round);
        rig_close(*state);
    }
}

static void charge_table(struct counter_table *table, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        struct address address = address_numbered(i % 3000);
        struct counter_name names[] = {name_for_address("create", &address), ACME};
        struct limit_check checks[] = {{.rule = {LIMIT_ROLLING, {99999, 60}, 99999, 0}, .cost = 1},
                                       {.rule = PLENTY, .cost = 1}};

        counter_table_decide(table, COUNTERS_ORDINARY,
                             &(struct limit_question){.count = 2, .names = names, .checks = checks},
                             RIG_EPOCH_US + i * US_PER_MS);
        shared->charges++;
    }
}

static void charge_inherited_table(struct store_rig *rig)
{
    struct counter_table *table;

    assert_int_equal(counter_table_open(10000, shared->descriptor, &table, &rig->error), 0);
    charge_table(table, UINT32_MAX);
}

static void a_process_that_dies_in_the_table_leaves_it_sound(void **state)
{
    struct store_rig *rig = *state;
    struct counter_name name = ACME;
    struct counter_table *table;
    struct counter counter;
    struct store_health health;

    shared->charges = 0;
    assert_int_equal(counter_table_open(10000, -1, &table, &rig->error), 0);
    shared->descriptor = counter_table_descriptor(table);
    for (unsigned round = 1; round <= 20; round++) {
        pid_t child = start_child(charge_inherited_table, rig);

        await(child, &shared->charges, shared->charges + 1000);
        charge_table(table, 6000);
        kill_child(child);
        assert_true(counter_table_get(table, &name, LIMIT_FIXED, &counter));
        assert_in_range(counter.fixed.used, shared->charges, shared->charges + round);
        counter_table_read_health(table, &health);
        assert_int_equal(health.counters, 3001);
    }
    for (unsigned shard = 0; shard < COUNTER_SHARDS; shard++) {
        counter_table_sweep(table, shard, RIG_EPOCH_US + 400 * 86400 * US_PER_S);
        assert_int_equal(table->header->shards[shard].used_cells, 0);
    }
    counter_table_close(table);
}

static void serve_then_hand_over(struct store_rig *rig)
{
    rig_open(rig);
    assert_int_equal(rig_put_account(rig, "acme", "pro", "one"), 0);
    rig_spend(rig, ACME, PLENTY, 1000);
    shared->descriptor = store_hand_over(rig->store, &rig->error);
    assert_int_equal(rig_put_account(rig, "acme", "free", NULL), -EBUSY);
    shared->keys = 1;
    while (shared->keys < 2)
        sched_yield();
    rig_spend(rig, ACME, PLENTY, 20000);
    rig_close(rig);
}

static void both_daemons_of_an_upgrade_count_in_one_table(void **state)
{
    struct store_rig *rig = *state;
    char path[64];
    int status;

    shared->keys = 0;

    pid_t child = start_child(serve_then_hand_over, rig);
    await(child, &shared->keys, 1);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", child, shared->descriptor);
    rig->options.inherited_counters = open(path, O_RDWR);
    rig->options.max_counters = 5;
    rig_open(rig);
    shared->keys = 2;
    rig_spend(rig, ACME, PLENTY, 20000);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(rig_put_account(rig, "acme", NULL, "two"), 0);
    rig_restart(rig);
    assert_int_equal(charges(rig), 41000);
    assert_string_equal(rig_identify(rig, "two").account.plan, "pro");
}

static void a_successor_with_another_layout_refuses_and_the_old_daemon_goes_on(void **state)
{
    struct store_rig *rig = *state;
    struct store_options options = rig->options;
    struct store *successor;

    rig_spend(rig, ACME, PLENTY, 3);
    options.inherited_counters = dup(store_hand_over(rig->store, &rig->error));
    rig->store->counters->header->layout++;
    assert_int_equal(store_open(&options, &successor, &rig->error), -EPROTO);
    assert_non_null(strstr(rig->error.text, "restart it instead"));
    store_take_back(rig->store);
    assert_int_equal(rig_put_account(rig, "acme", "pro", "one"), 0);
    rig_spend(rig, ACME, PLENTY, 3);
    rig_restart(rig);
    assert_int_equal(charges(rig), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLOSED_STORE_TEST(a_kill_at_any_point_loses_nothing_acknowledged),
        CLOSED_STORE_TEST(a_process_that_dies_in_the_table_leaves_it_sound),
        CLOSED_STORE_TEST(both_daemons_of_an_upgrade_count_in_one_table),
        STORE_TEST(a_successor_with_another_layout_refuses_and_the_old_daemon_goes_on),
    };

    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED || cmocka_run_group_tests(tests, NULL, NULL);
}
