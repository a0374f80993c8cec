#include "support/store_suite.h"

#define AT(seconds) (RIG_EPOCH_US + (seconds)*US_PER_S)

static int lift(struct store_rig *rig, enum access_list list, const char *prefix)
{
    struct access_entry entry = access_of(list, prefix, 0);

    return store_remove_access(rig->store, list, &entry.prefix, &rig->error);
}

/* Returns the seconds of ban that are left. */
static int64_t strike(struct store_rig *rig)
{
    store_ban_automatically(rig->session,
                            &(struct automatic_ban){access_of(ACCESS_BAN, "203.0.113.9", 0).prefix,
                                                    30, 100, "kept sending"});
    return (rig_check_access(rig, "203.0.113.9").banned_until_us - rig_now_us()) / US_PER_S;
}

static void copy_entry(void *context, const struct access_entry *entry)
{
    access_copies_add(context, entry);
}

static void an_allow_stands_inside_a_ban(void **state)
{
    struct store_rig *rig = *state;
    CLEANUP(access_copies_free) struct access_copies covering = {0};
    struct address seven = address_of("198.51.100.7");

    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "198.51.100.0/24", STORE_FOREVER), 0);
    assert_int_equal(rig_put_access(rig, ACCESS_ALLOW, "198.51.100.7", STORE_FOREVER), 0);
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_true(rig_check_access(rig, "198.51.100.7").allowed);
        assert_false(rig_check_access(rig, "198.51.100.8").allowed);
        assert_int_equal(rig_check_access(rig, "198.51.100.8").banned_until_us, STORE_FOREVER);
        assert_int_equal(rig_check_access(rig, "198.51.101.8").banned_until_us, 0);
        assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "198.51.100.0/24"), STORE_FOREVER);
        assert_int_equal(rig_heard_until_us(rig, ACCESS_ALLOW, "198.51.100.7"), STORE_FOREVER);
        rig_restart(rig);
    }
    store_visit_access_of(rig->store, &seven, copy_entry, &covering);
    assert_int_equal(access_copies_count(&covering), 2);

    assert_int_equal(lift(rig, ACCESS_BAN, "198.51.100.7"), -ENOENT);
    assert_int_equal(lift(rig, ACCESS_ALLOW, "198.51.100.7"), 0);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_ALLOW, "198.51.100.7"), 0);
    rig_restart(rig);
    assert_false(rig_check_access(rig, "198.51.100.7").allowed);
}

static void the_families_stay_apart(void **state)
{
    assert_int_equal(rig_put_access(*state, ACCESS_BAN, "::/0", AT(10)), 0);
    assert_int_equal(rig_check_access(*state, "192.0.2.1").banned_until_us, 0);
    assert_int_equal(rig_put_access(*state, ACCESS_BAN, "0.0.0.0/0", AT(20)), 0);
    assert_int_equal(rig_check_access(*state, "192.0.2.1").banned_until_us, AT(20));
    assert_int_equal(rig_check_access(*state, "2001:db8::1").banned_until_us, AT(10));
}

static void a_ban_ends_on_time_and_the_observer_hears(void **state)
{
    struct store_rig *rig = *state;

    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "192.0.2.0/24", AT(600)), 0);
    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "192.0.2.1", AT(9000)), 0);
    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "192.0.2.1", AT(60)), 0);
    assert_int_equal(rig_check_access(rig, "192.0.2.1").banned_until_us, AT(600));
    assert_int_equal(rig_health(rig).bans, 2);
    rig_set_time(600);
    assert_int_equal(rig_check_access(rig, "192.0.2.1").banned_until_us, 0);
    store_catch_up(rig->store);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "192.0.2.0/24"), 0);
    assert_int_equal(rig_health(rig).bans, 0);
    assert_int_equal(lift(rig, ACCESS_BAN, "192.0.2.0/24"), -ENOENT);
}

static void a_change_that_the_observer_rejects_is_undone(void **state)
{
    struct store_rig *rig = *state;
    const struct access_entry entries[] = {access_of(ACCESS_BAN, "192.0.2.1", AT(900)),
                                           access_of(ACCESS_BAN, "192.0.2.2", AT(900))};

    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "192.0.2.1", AT(600)), 0);
    rig->rejects_access = true;
    assert_int_equal(store_put_access(rig->store, entries, 2, NULL, &rig->error), -ENOSPC);
    assert_string_equal(rig->error.text, "the observer has no room");
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "192.0.2.1"), AT(600));
        assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "192.0.2.2"), 0);
        assert_int_equal(rig_check_access(rig, "192.0.2.2").banned_until_us, 0);
        rig_restart(rig);
    }
}

static void a_list_with_a_bad_entry_names_it_and_bans_no_one(void **state)
{
    struct store_rig *rig = *state;
    char reason[REASON_SIZE + 1] = "";
    struct access_entry entries[] = {access_of(ACCESS_BAN, "192.0.2.1", AT(900)),
                                     access_of(ACCESS_BAN, "192.0.2.2", AT(900))};
    struct store_progress progress = {0};

    entries[1].reason = memset(reason, 'x', REASON_SIZE);
    assert_int_equal(store_put_access(rig->store, entries, 2, &progress, &rig->error), -EINVAL);
    assert_int_equal(progress.failed_record, 1);
    assert_int_equal(rig_health(rig).bans, 0);
}

static void repeated_bans_double_within_a_day(void **state)
{
    struct store_rig *rig = *state;

    assert_int_equal(strike(rig), 30);
    rig_set_time(10);
    assert_int_equal(strike(rig), 20);
    store_catch_up(rig->store);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "203.0.113.9"), AT(30));

    rig_set_time(1000);
    store_catch_up(rig->store);
    rig_restart(rig);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "203.0.113.9"), 0);
    assert_int_equal(strike(rig), 60);
    rig_set_time(2000);
    assert_int_equal(strike(rig), 100);
    rig_set_time(2000 + 86400);
    assert_int_equal(strike(rig), 30);
}

static void lifting_a_ban_takes_its_strikes(void **state)
{
    struct store_rig *rig = *state;

    assert_int_equal(strike(rig), 30);
    rig_set_time(30);
    assert_int_equal(strike(rig), 60);
    assert_int_equal(lift(rig, ACCESS_BAN, "203.0.113.9"), 0);
    store_catch_up(rig->store);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "203.0.113.9"), 0);
    rig_restart(rig);
    assert_int_equal(strike(rig), 30);
}

static void an_automatic_ban_never_shortens_an_operators(void **state)
{
    assert_int_equal(rig_put_access(*state, ACCESS_BAN, "203.0.113.9", AT(5000)), 0);
    assert_int_equal(strike(*state), 5000);
}

static void pages_show_each_ban_in_force_once(void **state)
{
    struct store_rig *rig = *state;
    CLEANUP(access_copies_free) struct access_copies shown = {0};
    struct access_entry entries[600];
    struct store_page page = {.page_size = 70};
    int pages = 0;

    for (uint32_t i = 0; i < COUNT_OF(entries); i++) {
        struct address address = address_numbered(i * 1024);

        entries[i] = (struct access_entry){.prefix = prefix_of(&address, 118 + i % 11),
                                           .since_us = AT(0),
                                           .until_us = i % 2 ? AT(500) : AT(900),
                                           .reason = "it's \"<b>\"\n\x1b"};
    }
    assert_int_equal(store_put_access(rig->store, entries, 600, NULL, &rig->error), 0);
    assert_int_equal(rig_put_access(rig, ACCESS_ALLOW, "192.0.2.1", STORE_FOREVER), 0);
    rig_restart(rig);
    rig_set_time(500);
    do {
        assert_int_equal(
            store_list_access(rig->store, ACCESS_BAN, &page, copy_entry, &shown, &rig->error), 0);
        pages++;
    } while (page.cursor[0]);
    assert_int_equal(pages, 5);
    assert_int_equal(access_copies_count(&shown), 300);

    const struct access_entry *listed = access_copies_items(&shown);
    for (size_t i = 0; i < 300; i++) {
        assert_memory_equal(&listed[i].prefix, &entries[2 * i].prefix, sizeof(struct prefix));
        assert_string_equal(listed[i].reason, entries[0].reason);
    }
}

int store_suite_access(const char *name)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(an_allow_stands_inside_a_ban),
        STORE_TEST(the_families_stay_apart),
        STORE_TEST(a_ban_ends_on_time_and_the_observer_hears),
        STORE_TEST(a_change_that_the_observer_rejects_is_undone),
        STORE_TEST(a_list_with_a_bad_entry_names_it_and_bans_no_one),
        STORE_TEST(repeated_bans_double_within_a_day),
        STORE_TEST(lifting_a_ban_takes_its_strikes),
        STORE_TEST(an_automatic_ban_never_shortens_an_operators),
        STORE_TEST(pages_show_each_ban_in_force_once),
    };

    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}
