/* The parts in memory: their bounds, their memory, and threads. */
#include <stdlib.h>
#include <sys/stat.h>

#include "support/store_suite.h"

#define DAILY rule_of(LIMIT_FIXED, "3/day", 0)

static unsigned spend_from(struct store_rig *rig, uint32_t first, uint32_t count,
                           struct limit_rule rule, unsigned tries)
{
    unsigned passed = 0;

    for (uint32_t i = first; i < first + count; i++) {
        struct address address = address_numbered(i);

        passed += rig_spend(rig, name_for_address("create", &address), rule, tries);
    }
    return passed;
}

static int64_t resident_bytes(struct store_rig *rig)
{
    struct stat status;

    assert_int_equal(fstat(counter_table_descriptor(rig->store->counters), &status), 0);
    return status.st_blocks * 512;
}

static void a_full_table_forgives_no_one_and_keeps_accounts_apart(void **state)
{
    struct store_rig *rig = *state;
    struct counter_name account = name_for_account("create", "acme");
    struct address last = address_numbered(1099);
    struct counter_name lifted = name_for_address("create", &last);

    rig->options.max_counters = 100;
    rig_open(rig);
    assert_int_equal(spend_from(rig, 0, 100, rule_of(LIMIT_FIXED, "3/min", 0), 4), 300);
    assert_in_range(spend_from(rig, 100, 1000, DAILY, 4), 2800, 3000);
    assert_int_equal(rig_spend(rig, account, DAILY, 2), 2);
    assert_int_equal(rig_health(rig).counters, 101);
    assert_int_equal(rig_health(rig).overflow_decisions, 4000);
    assert_int_equal(spend_from(rig, 0, 100, rule_of(LIMIT_FIXED, "3/min", 0), 1), 0);

    /* Now there is room, and what they spent on overflow counters still counts. */
    rig_set_time(120);
    store_catch_up(rig->store);
    assert_int_equal(rig_health(rig).counters, 1);
    rig_restart(rig);
    assert_int_equal(spend_from(rig, 100, 1000, DAILY, 1), 0);
    assert_int_equal(rig_remaining(rig, account, DAILY), 1);

    assert_int_equal(store_reset_counters(rig->store, &lifted, 1, &rig->error), 0);
    assert_int_equal(spend_from(rig, 100, 1000, DAILY, 4), 3);
}

static void a_smaller_bound_after_a_restart_forgives_no_one(void **state)
{
    struct store_rig *rig = *state;

    spend_from(rig, 0, 500, DAILY, 3);
    rig->options.max_counters = 10;
    rig_restart(rig);
    assert_int_equal(spend_from(rig, 0, 500, DAILY, 1), 0);
}

static void memory_follows_use_and_is_given_back(void **state)
{
    enum { COUNT = 400000 };
    struct store_rig *rig = *state;
    struct limit_rule rule = rule_of(LIMIT_ROLLING, "1000000/min", 0);

    assert_in_range(resident_bytes(rig), 0, 1 << 20);
    spend_from(rig, 0, COUNT, rule, 1);
    assert_in_range(resident_bytes(rig), 0, 64 * COUNT + (1 << 20));

    /* These land in the highest cells, which they must not keep in use. */
    spend_from(rig, COUNT, 1000, DAILY, 3);
    rig_set_time(120);
    store_catch_up(rig->store);
    store_catch_up(rig->store);
    assert_int_equal(rig_health(rig).counters, 1000);
    assert_in_range(resident_bytes(rig), 0, 32 * COUNT);
    assert_int_equal(spend_from(rig, COUNT, 1000, DAILY, 1), 0);
}

static void churn_does_not_grow_the_table(void **state)
{
    for (uint32_t round = 0; round < 10; round++) {
        rig_set_time(round * 120);
        store_catch_up(((struct store_rig *)*state)->store);
        spend_from(*state, round * 10000, 10000, rule_of(LIMIT_BUCKET, "10/min", 0), 1);
    }
    assert_int_equal(rig_health(*state).counters, 10000);
    assert_in_range(resident_bytes(*state), 0, 64 * 10000 + (2 << 20));
}

struct worker {
    pthread_t thread;
    struct store_session *session;
    struct limit_rule rule;
    bool backwards;
    unsigned passed, strangers;
};

static void *work(void *context)
{
    struct worker *worker = context;
    struct key_question key = {.hash = key_hash_of(SLICE("one"))};

    for (uint32_t i = 0; i < 20000; i++) {
        struct address address = address_numbered(i % 100);
        struct counter_name names[2];
        struct limit_check checks[] = {{.rule = worker->rule, .cost = 1},
                                       {.rule = worker->rule, .cost = 1}};
        struct limit_question question = {.count = 2, .names = names, .checks = checks};

        names[worker->backwards] = name_for_address("first", &address);
        names[!worker->backwards] = name_for_address("second", &address);
        store_decide(worker->session, &question);
        worker->passed += question.outcome == OUTCOME_PASSED;
        store_identify(worker->session, &key);
        worker->strangers += key.status != KEY_KNOWN;
        if (i % 5000 == 0 || store_check_access(worker->session, &address, rig_now_us()).allowed)
            store_ban_automatically(
                worker->session, &(struct automatic_ban){prefix_of(&address, 128), 1, 1, "test"});
    }
    return NULL;
}

static void workers_admit_exactly_the_limit_while_operators_work(void **state)
{
    struct store_rig *rig = *state;
    struct worker workers[4];
    unsigned passed = 0;

    assert_int_equal(rig_put_account(rig, "acme", "pro", "one"), 0);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] =
            (struct worker){.rule = rule_of(LIMIT_ROLLING, "500/min", 0), .backwards = i % 2};
        assert_int_equal(
            store_session_open(rig->store, rig->reactor, &workers[i].session, &rig->error), 0);
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < 10; i++) {
        assert_int_equal(rig_put_account(rig, "acme", i % 2 ? "pro" : "free", "one"), 0);
        assert_int_equal(rig_put_access(rig, ACCESS_ALLOW, "10.0.0.7", STORE_FOREVER), 0);
        store_catch_up(rig->store);
    }
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(workers[i].thread, NULL);
        store_session_close(workers[i].session);
        passed += workers[i].passed;
        assert_int_equal(workers[i].strangers, 0);
    }
    assert_int_equal(passed, 100 * 500);
}

/* With few bits that vary, so that prefixes nest and collide. */
static struct address draw_address(void)
{
    struct address address = lrand48() % 2 ? address_numbered(0) : (struct address){{0x20}};

    for (size_t i = address_is_v4(&address) ? 12 : 1; i < 16; i++)
        address.bytes[i] = lrand48() % 4 ? 0 : (uint8_t)(lrand48() & 0x81);
    return address;
}

static void overlapping_bans_agree_with_a_plain_list(void **state)
{
    enum { STEPS = 3000 };
    static struct access_entry list[STEPS];
    struct store_rig *rig = *state;

    srand48(1);
    for (size_t step = 0; step < STEPS; step++) {
        struct address address = draw_address();
        struct address asked = draw_address();
        unsigned bits = 128 - (unsigned)lrand48() % (address_is_v4(&address) ? 33 : 129);
        int64_t expected_us = 0;

        rig_set_time((double)step);
        list[step] = (struct access_entry){.prefix = prefix_of(&address, bits), .reason = ""};
        if (lrand48() % 4)
            list[step].until_us = rig_now_us() + lrand48() % 500 * US_PER_S;
        assert_int_equal(store_learn_access(rig->store, &list[step], 1, false, &rig->error), 0);
        for (size_t i = 0; i <= step; i++) {
            if (i < step && memcmp(&list[i].prefix, &list[step].prefix, sizeof list[i].prefix) == 0)
                list[i].until_us = 0;
            if (list[i].until_us > rig_now_us() && prefix_contains(&list[i].prefix, &asked))
                expected_us = MAX(expected_us, list[i].until_us);
        }
        assert_int_equal(store_check_access(rig->session, &asked, rig_now_us()).banned_until_us,
                         expected_us);
        if (step % 300 == 0)
            store_catch_up(rig->store);
    }
    assert_int_equal(store_learn_access(rig->store, NULL, 0, true, &rig->error), 0);
    assert_int_equal(rig_health(rig).bans, 0);
}

static void a_list_that_would_pass_the_bound_bans_no_one(void **state)
{
    enum { MOST = 1250000 };
    struct store_rig *rig = *state;
    struct access_entry *bans = calloc(MOST, sizeof *bans);

    assert_non_null(bans);
    for (uint32_t i = 0; i < MOST; i++)
        bans[i] = (struct access_entry){
            ACCESS_BAN, {address_numbered(i), 128}, .until_us = STORE_FOREVER, .reason = ""};
    assert_int_equal(rig_put_access(rig, ACCESS_ALLOW, "192.0.2.7", STORE_FOREVER), 0);
    assert_int_equal(store_put_access(rig->store, bans, MOST, NULL, &rig->error), -ENOSPC);
    assert_non_null(strstr(rig->error.text, "there are 1, and the most is 1250000"));
    assert_int_equal(rig_health(rig).bans, 0);
    assert_int_equal(store_put_access(rig->store, bans, 2, NULL, &rig->error), 0);
    free(bans);
}

static void the_kernel_hears_of_ends_on_its_own_clock(void **state)
{
    struct store_rig *rig = *state;
    int64_t ahead_us = 3600 * US_PER_S;
    struct access_entry learnt = access_of(ACCESS_BAN, "192.0.2.1", rig_now_us() + 30 * US_PER_S);

    rig->store->clock_offset_us = ahead_us;
    assert_int_equal(store_learn_access(rig->store, &learnt, 1, false, &rig->error), 0);
    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "192.0.2.2", learnt.until_us), 0);
    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "192.0.2.3", STORE_FOREVER), 0);

    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "192.0.2.1"), learnt.until_us - ahead_us);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "192.0.2.2"), learnt.until_us - ahead_us);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "192.0.2.3"), STORE_FOREVER);
    assert_int_equal(rig_check_access(rig, "192.0.2.1").banned_until_us, learnt.until_us);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLOSED_STORE_TEST(a_full_table_forgives_no_one_and_keeps_accounts_apart),
        STORE_TEST(a_smaller_bound_after_a_restart_forgives_no_one),
        STORE_TEST(memory_follows_use_and_is_given_back),
        STORE_TEST(churn_does_not_grow_the_table),
        STORE_TEST(workers_admit_exactly_the_limit_while_operators_work),
        STORE_TEST(overlapping_bans_agree_with_a_plain_list),
        STORE_TEST(a_list_that_would_pass_the_bound_bans_no_one),
        STORE_TEST(the_kernel_hears_of_ends_on_its_own_clock),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
