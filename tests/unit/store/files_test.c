/* The embedded store's files: bad ones, a full disk, and what they give away. */
#include <fcntl.h>
#include <sched.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/embedded/counter_file.h"
#include "support/store_suite.h"

#define DAILY rule_of(LIMIT_FIXED, "10/day", 0)
#define ACME name_for_account("day", "acme")

static const char *const files[] = {"state.db", "counters.db", "state.db-wal", "counters.db-wal"};

static const char *path_of(struct store_rig *rig, const char *file)
{
    static char path[128];

    snprintf(path, sizeof path, "%s/%s", rig->folder, file);
    return path;
}

static struct buffer contents_of(struct store_rig *rig, const char *file)
{
    struct buffer contents = {0};

    assert_int_equal(buffer_read_file(&contents, open(path_of(rig, file), O_RDONLY), 1 << 26), 0);
    return contents;
}

static void write_file(struct store_rig *rig, const char *file, struct slice contents)
{
    int descriptor = open(path_of(rig, file), O_WRONLY | O_CREAT | O_TRUNC, 0600);

    assert_int_equal(write(descriptor, contents.data, contents.length), contents.length);
    close(descriptor);
}

static bool files_hold(struct store_rig *rig, const void *bytes, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        CLEANUP(buffer_free) struct buffer contents = contents_of(rig, files[i]);

        if (contents.length && memmem(contents.data, contents.length, bytes, length))
            return true;
    }
    return false;
}

static void run_sql(struct store_rig *rig, const char *file, const char *sql)
{
    sqlite3 *connection;

    assert_int_equal(sqlite3_open(path_of(rig, file), &connection), SQLITE_OK);
    assert_int_equal(sqlite3_exec(connection, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(connection);
}

/* Then puts back the sound file. */
static void expect_refusal(struct store_rig *rig, const char *file, const char *cause,
                           const struct buffer *sound)
{
    CLEANUP(buffer_free) struct buffer before = contents_of(rig, file);

    assert_true(rig_try_open(rig) < 0);
    if (!strstr(rig->error.text, path_of(rig, file)) || !strstr(rig->error.text, cause))
        fail_msg("%s", rig->error.text);

    CLEANUP(buffer_free) struct buffer after = contents_of(rig, file);
    assert_true(slice_equal(buffer_slice(&before), buffer_slice(&after)));
    write_file(rig, file, buffer_slice(sound));
}

static void a_damaged_foreign_or_newer_file_is_refused_by_name_and_kept(void **state)
{
    static const char *const spoilers[] = {"UPDATE keys SET hash = x'00'",
                                           "UPDATE counters SET checksum = checksum + 1"};
    struct store_rig *rig = *state;

    rig_put_account(rig, "acme", "pro", "one");
    rig_spend(rig, ACME, DAILY, 3);
    rig_close(rig);
    for (size_t i = 0; i < 2; i++) {
        CLEANUP(buffer_free) struct buffer sound = contents_of(rig, files[i]);

        write_file(rig, files[i], SLICE("someone's notes, and no database\n"));
        expect_refusal(rig, files[i], "damaged", &sound);
        write_file(rig, files[i], (struct slice){sound.data, sound.length / 2});
        expect_refusal(rig, files[i], "damaged", &sound);
        run_sql(rig, files[i], spoilers[i]);
        expect_refusal(rig, files[i], "damaged", &sound);
        run_sql(rig, files[i], "PRAGMA user_version = 2");
        expect_refusal(rig, files[i], "newer", &sound);
        run_sql(rig, files[i], "PRAGMA application_id = 0");
        expect_refusal(rig, files[i], "not Sluice's", &sound);
    }
    rig_open(rig);
    assert_int_equal(rig_identify(rig, "one").status, KEY_KNOWN);
    assert_int_equal(rig_remaining(rig, ACME, DAILY), 7);
}

static void files_are_private_and_hold_no_address_key_or_lifted_ban(void **state)
{
    struct store_rig *rig = *state;
    struct address address = address_of("203.0.113.9");
    struct access_entry ban = access_of(ACCESS_BAN, "198.51.100.7", STORE_FOREVER);
    struct stat status;

    rig_put_account(rig, "acme", "pro", "the secret key");
    rig_spend(rig, name_for_address("create", &address), DAILY, 1);
    assert_int_equal(store_put_access(rig->store, &ban, 1, NULL, &rig->error), 0);
    rig_restart(rig);
    assert_true(files_hold(rig, &ban.prefix.address.bytes[10], 6));
    assert_int_equal(store_remove_access(rig->store, ACCESS_BAN, &ban.prefix, &rig->error), 0);
    rig_close(rig);
    assert_false(files_hold(rig, &ban.prefix.address.bytes[10], 6));
    assert_false(files_hold(rig, &address.bytes[10], 6));
    assert_false(files_hold(rig, "203.0.113.9", 11));
    assert_false(files_hold(rig, "the secret key", 14));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_int_equal(stat(path_of(rig, files[i]), &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
}

static void checkpoint_for_s(struct counter_file *file, int seconds)
{
    struct error error;

    for (int i = 0; i < seconds * 1000 / CHECKPOINT_INTERVAL_MS; i++)
        assert_int_equal(counter_file_checkpoint(file, CHECKPOINT_ROUTINE, &error), 0);
}

static void a_swept_counter_soon_leaves_the_disk(void **state)
{
    struct store_rig *rig = *state;
    struct address address = address_of("203.0.113.9");
    struct counter_name name = name_for_address("create", &address);
    struct limit_check check = {.rule = rule_of(LIMIT_FIXED, "10/min", 0), .cost = 1};
    int64_t stamp_us = RIG_EPOCH_US + 123457;
    struct counter_table *table;
    struct counter_file *file;

    rig_close(rig);
    assert_int_equal(counter_table_open(100, -1, &table, &rig->error), 0);
    assert_int_equal(counter_file_open(rig->folder, table, false, &file, &rig->error), 0);
    counter_table_decide(table, COUNTERS_ORDINARY,
                         &(struct limit_question){.count = 1, .names = &name, .checks = &check},
                         stamp_us);
    checkpoint_for_s(file, 25);
    assert_true(files_hold(rig, &stamp_us, sizeof stamp_us));
    for (unsigned shard = 0; shard < COUNTER_SHARDS; shard++)
        counter_table_sweep(table, shard, RIG_EPOCH_US + 65 * US_PER_S);
    checkpoint_for_s(file, 25);
    assert_false(files_hold(rig, &stamp_us, sizeof stamp_us));
    counter_file_close(file);
    counter_table_close(table);
}

static void an_open_store_needs_no_path(void **state)
{
    struct store_rig *rig = *state;
    char moved[128];

    rig_restart(rig);
    snprintf(moved, sizeof moved, "%s-moved", rig->folder);
    assert_int_equal(rename(rig->folder, moved), 0);
    rig_put_account(rig, "acme", "pro", "one");
    rig_spend(rig, ACME, DAILY, 3);
    rig_close(rig);
    assert_int_equal(rename(moved, rig->folder), 0);
    rig_open(rig);
    assert_int_equal(rig_identify(rig, "one").status, KEY_KNOWN);
    assert_int_equal(rig_remaining(rig, ACME, DAILY), 7);
}

static void await_health(struct store_rig *rig, bool healthy)
{
    int64_t deadline_us = clock_monotonic_us() + 30 * US_PER_S;

    while (rig_health(rig).healthy != healthy) {
        assert_true(clock_monotonic_us() < deadline_us);
        sched_yield();
    }
}

static void a_full_disk_fails_commands_loses_nothing_and_recovers(void **state)
{
    static const char page[4096];
    struct store_rig *rig = *state;
    struct counter_name other = name_for_account("day", "other");

    if (unshare(CLONE_NEWNS) < 0)
        skip();
    assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    assert_int_equal(mount("tmpfs", rig->folder, "tmpfs", 0, "size=1m"), 0);
    rig_open(rig);
    assert_int_equal(rig_put_account(rig, "acme", "pro", "one"), 0);
    rig_restart(rig);

    int filler = open(path_of(rig, "filler"), O_WRONLY | O_CREAT, 0600);
    while (write(filler, page, sizeof page) > 0) {
    }
    assert_int_equal(rig_put_account(rig, "acme", "free", "two"), -EIO);
    assert_non_null(strstr(rig->error.text, "the disk is full"));
    assert_int_equal(rig_put_access(rig, ACCESS_BAN, "192.0.2.1", STORE_FOREVER), -EIO);
    assert_int_equal(rig_heard_until_us(rig, ACCESS_BAN, "192.0.2.1"), 0);
    assert_string_equal(rig_identify(rig, "one").account.plan, "pro");
    assert_int_equal(rig_spend(rig, ACME, DAILY, 11), 10);
    assert_int_equal(store_reset_counters(rig->store, &other, 1, &rig->error), -EIO);
    assert_non_null(strstr(rig_health(rig).problem, "the disk is full"));

    assert_int_equal(ftruncate(filler, 0), 0);
    close(filler);
    await_health(rig, true);
    rig_restart(rig);
    assert_int_equal(rig_identify(rig, "one").status, KEY_KNOWN);
    assert_int_equal(rig_identify(rig, "two").status, KEY_UNKNOWN);
    assert_int_equal(rig_remaining(rig, ACME, DAILY), 0);
    rig_close(rig);
    assert_int_equal(umount(rig->folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_damaged_foreign_or_newer_file_is_refused_by_name_and_kept),
        STORE_TEST(files_are_private_and_hold_no_address_key_or_lifted_ban),
        STORE_TEST(a_swept_counter_soon_leaves_the_disk),
        STORE_TEST(an_open_store_needs_no_path),
        CLOSED_STORE_TEST(a_full_disk_fails_commands_loses_nothing_and_recovers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
