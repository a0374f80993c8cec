#include <stdio.h>
#include <stdlib.h>

#include "support/store_suite.h"

enum { MANY = 250 };

static void expect_owner(struct store_rig *rig, const char *key, const char *name, const char *plan)
{
    struct key_question answer = rig_identify(rig, key);

    assert_int_equal(answer.status, KEY_KNOWN);
    assert_string_equal(answer.account.name, name);
    assert_string_equal(answer.account.plan, plan);
}

static void count_keys(void *context, const struct account_record *account)
{
    *(int *)context = (int)account->key_count;
}

/* Or the negative errno. */
static int keys_of(struct store_rig *rig, const char *name)
{
    int count = 0;
    int result = store_get_account(rig->store, name, count_keys, &count, &rig->error);

    return result < 0 ? result : count;
}

static int revoke_key(struct store_rig *rig, const char *key)
{
    struct key_hash hash = key_hash_of(slice_of(key));

    return store_revoke_key(rig->store, &hash, &rig->error);
}

static void the_next_request_sees_a_new_key_and_a_new_plan(void **state)
{
    assert_int_equal(rig_identify(*state, "one").status, KEY_UNKNOWN);
    assert_int_equal(rig_put_account(*state, "acme", "free", "one"), 0);
    expect_owner(*state, "one", "acme", "free");
    assert_int_equal(rig_put_account(*state, "acme", NULL, "two"), 0);
    expect_owner(*state, "two", "acme", "free");
    assert_int_equal(rig_put_account(*state, "acme", "Pro", "two"), 0);
    expect_owner(*state, "one", "acme", "Pro");
    rig_restart(*state);
    expect_owner(*state, "two", "acme", "Pro");
    assert_int_equal(keys_of(*state, "acme"), 2);
}

static void a_key_needs_an_account_and_has_only_one(void **state)
{
    struct store_rig *rig = *state;

    assert_int_equal(rig_put_account(rig, "acme", NULL, "one"), -ENOENT);
    assert_non_null(strstr(rig->error.text, "acme"));
    assert_int_equal(rig_put_account(rig, "acme", "pro", "one"), 0);
    assert_int_equal(rig_put_account(rig, "other", "pro", "one"), -EEXIST);
    assert_non_null(strstr(rig->error.text, "acme"));
    assert_int_equal(keys_of(rig, "other"), -ENOENT);
    expect_owner(rig, "one", "acme", "pro");
}

static void a_revocation_is_remembered_until_the_key_is_added_again(void **state)
{
    assert_int_equal(rig_put_account(*state, "acme", "pro", "one"), 0);
    expect_owner(*state, "one", "acme", "pro");
    assert_int_equal(revoke_key(*state, "one"), 0);
    assert_int_equal(revoke_key(*state, "never added"), 0);
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_int_equal(rig_identify(*state, "one").status, KEY_REVOKED);
        assert_int_equal(rig_identify(*state, "never added").status, KEY_REVOKED);
        assert_int_equal(keys_of(*state, "acme"), 0);
        rig_restart(*state);
    }
    assert_int_equal(rig_put_account(*state, "other", "free", "one"), 0);
    expect_owner(*state, "one", "other", "free");
}

static void removing_an_account_revokes_its_keys(void **state)
{
    struct store_rig *rig = *state;

    assert_int_equal(rig_put_account(rig, "acme", "pro", "one"), 0);
    assert_int_equal(rig_put_account(rig, "other", "pro", "two"), 0);
    expect_owner(rig, "one", "acme", "pro");
    assert_int_equal(store_remove_account(rig->store, "acme", &rig->error), 0);
    assert_int_equal(store_remove_account(rig->store, "acme", &rig->error), -ENOENT);
    assert_int_equal(rig_identify(rig, "one").status, KEY_REVOKED);
    assert_int_equal(rig_put_account(rig, "acme", "pro", NULL), 0);
    rig_restart(rig);
    assert_int_equal(rig_identify(rig, "one").status, KEY_REVOKED);
    expect_owner(rig, "two", "other", "pro");
}

static void an_import_with_a_bad_record_names_it_and_imports_nothing(void **state)
{
    struct store_rig *rig = *state;
    const struct key_hash fresh = key_hash_of(SLICE("fresh"));
    const struct key_hash taken = key_hash_of(SLICE("taken"));
    const struct {
        struct account_record record;
        int result;
    } rows[] = {
        {{"line\nbreak", "pro", NULL, 0}, -EINVAL},
        {{"thief", "pro", &taken, 1}, -EEXIST},
        {{"twin", "pro", &fresh, 1}, -EEXIST},
        {{"absent", NULL, NULL, 0}, -ENOENT},
    };

    assert_int_equal(rig_put_account(rig, "acme", "free", "taken"), 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct account_record records[] = {
            {"acme", "pro", NULL, 0}, {"new", "pro", &fresh, 1}, rows[i].record};
        struct store_progress progress = {0};

        assert_int_equal(store_put_accounts(rig->store, records, 3, &progress, &rig->error),
                         rows[i].result);
        assert_int_equal(progress.failed_record, 2);
        assert_int_equal(rig_identify(rig, "fresh").status, KEY_UNKNOWN);
    }
    rig_restart(rig);
    assert_int_equal(keys_of(rig, "new"), -ENOENT);
    expect_owner(rig, "taken", "acme", "free");
}

static void an_import_may_repeat_an_account_and_its_keys(void **state)
{
    struct store_rig *rig = *state;
    const struct key_hash keys[] = {key_hash_of(SLICE("one")), key_hash_of(SLICE("two"))};
    const struct account_record records[] = {
        {"acme", "free", keys, 1}, {"acme", "pro", NULL, 0}, {"acme", NULL, keys, 2}};
    struct store_progress progress = {0};

    assert_int_equal(store_put_accounts(rig->store, records, 3, &progress, &rig->error), 0);
    assert_int_equal(progress.done, 3);
    assert_int_equal(keys_of(rig, "acme"), 2);
    expect_owner(rig, "two", "acme", "pro");
}

static void names_are_any_printable_text(void **state)
{
    char longest[ACCOUNT_NAME_SIZE + 1] = "";
    const char *const good[] = {"Zoë & 株式会社",
                                "'); DROP TABLE accounts; --",
                                "a}{b*?[c]",
                                "a",
                                "A",
                                "007",
                                "7",
                                "<b>\"\\%s",
                                longest};
    const char *const bad[] = {"", "tab\t", "\x1b[31m", "\xff\xfe", "\xc2\x9b", " padded", longest};

    memset(longest, 'x', ACCOUNT_NAME_SIZE - 1);
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_int_equal(rig_put_account(*state, good[i], "pro", good[i]), 0);
    rig_restart(*state);
    for (size_t i = 0; i < COUNT_OF(good); i++)
        expect_owner(*state, good[i], good[i], "pro");

    longest[ACCOUNT_NAME_SIZE - 1] = 'x';
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(rig_put_account(*state, bad[i], "pro", NULL), -EINVAL);
        assert_int_equal(rig_put_account(*state, "acme", bad[i], NULL), -EINVAL);
    }
}

static void a_key_is_found_by_the_start_of_its_hash(void **state)
{
    struct store_rig *rig = *state;
    const struct key_hash keys[] = {{{0xab, 0xcd, 0xef, 0x01, 0x10}},
                                    {{0xab, 0xcd, 0xef, 0x01, 0x2f, 0xff}}};
    const struct {
        const char *hex;
        int result;
    } rows[] = {{"abcdef01", -EEXIST},
                {"abcdef013", -ENOENT},
                {"abcdef0", -EINVAL},
                {"abcdefgh", -EINVAL},
                {"ABCDEF012", 0}};
    struct key_hash found;
    struct account account;

    assert_int_equal(store_put_accounts(rig->store,
                                        &(struct account_record){"acme", "pro", keys, 2}, 1, NULL,
                                        &rig->error),
                     0);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(
            store_find_key(rig->store, slice_of(rows[i].hex), &found, &account, &rig->error),
            rows[i].result);
    assert_memory_equal(&found, &keys[1], sizeof found);
    assert_string_equal(account.name, "acme");

    assert_int_equal(store_revoke_key(rig->store, &keys[1], &rig->error), 0);
    assert_int_equal(store_find_key(rig->store, SLICE("abcdef01"), &found, &account, &rig->error),
                     0);
    assert_memory_equal(&found, &keys[0], sizeof found);
}

static void tally(void *context, const struct account_record *account)
{
    struct key_hash hash = key_hash_of(slice_of(account->name));

    assert_int_equal(account->key_count, 1);
    assert_memory_equal(account->keys, &hash, sizeof hash);
    ((int *)context)[strtol(account->name, NULL, 10)]++;
}

static void pages_show_each_account_once(void **state)
{
    struct store_rig *rig = *state;
    struct account_record records[MANY];
    struct key_hash keys[MANY];
    char names[MANY][16];
    int seen[MANY] = {0};
    struct store_page page = {.page_size = 25};
    int pages = 0;

    for (int i = 0; i < MANY; i++) {
        snprintf(names[i], sizeof names[i], "%d é", i);
        keys[i] = key_hash_of(slice_of(names[i]));
        records[i] = (struct account_record){names[i], "pro", &keys[i], 1};
    }
    assert_int_equal(store_put_accounts(rig->store, records, MANY, NULL, &rig->error), 0);
    do {
        assert_int_equal(store_list_accounts(rig->store, &page, tally, seen, &rig->error), 0);
        pages++;
    } while (page.cursor[0]);
    for (int i = 0; i < MANY; i++)
        assert_int_equal(seen[i], 1);
    assert_true(pages > 1);

    page = (struct store_page){.cursor = "not a cursor"};
    assert_int_equal(store_list_accounts(rig->store, &page, tally, seen, &rig->error), -EINVAL);
}

int store_suite_accounts(const char *name)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_next_request_sees_a_new_key_and_a_new_plan),
        STORE_TEST(a_key_needs_an_account_and_has_only_one),
        STORE_TEST(a_revocation_is_remembered_until_the_key_is_added_again),
        STORE_TEST(removing_an_account_revokes_its_keys),
        STORE_TEST(an_import_with_a_bad_record_names_it_and_imports_nothing),
        STORE_TEST(an_import_may_repeat_an_account_and_its_keys),
        STORE_TEST(names_are_any_printable_text),
        STORE_TEST(a_key_is_found_by_the_start_of_its_hash),
        STORE_TEST(pages_show_each_account_once),
    };

    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}
