#include "store/redis/settings.h"
#include "store/redis/topology.h"
#include "support/store_suite.h"

static struct redis_settings settings;
static struct error error;

static int read_url(const char *url)
{
    redis_settings_free(&settings);
    return redis_settings_read(&(struct store_redis_options){.url = url}, &settings, &error);
}

static void urls_give_a_server_a_login_and_a_database(void **state UNUSED)
{
    static const struct {
        const char *url, *server, *user, *password;
        uint32_t database;
    } rows[] = {
        {"redis://cache", "cache:6379", "", "", 0},
        {" REDIS://cache:7000/ ", "cache:7000", "", "", 0},
        {"cache:7000", "cache:7000", "", "", 0},
        {"redis://[2001:db8::1]:7000/15", "[2001:db8::1]:7000", "", "", 15},
        {"redis://secret@cache", "cache:6379", "", "secret", 0},
        {"rediss://me:a%20b%25@cache/2", "cache:6379", "me", "a b%", 2},
        {"redis://:a/b@c:d?#@cache", "cache:6379", "", "a/b@c:d?#", 0},
        {"unix:/run/a@b.sock", "unix:/run/a@b.sock", "", "", 0},
        {"unix://me:secret@/run/redis.sock?db=3", "unix:/run/redis.sock", "me", "secret", 3},
    };
    char text[ENDPOINT_TEXT_MAX];

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(read_url(rows[i].url), 0);
        assert_string_equal(endpoint_format(&settings.server.endpoint, text), rows[i].server);
        assert_string_equal(settings.server.login.user, rows[i].user);
        assert_string_equal(settings.server.login.password, rows[i].password);
        assert_int_equal(settings.server.login.database, rows[i].database);
        assert_int_equal(settings.tls != NULL, strstr(rows[i].url, "rediss:") != NULL);
    }
}

static void a_bad_url_is_refused_without_being_quoted(void **state UNUSED)
{
    static const char *const urls[] = {
        "",
        "http://:hunter2@cache",
        "redis://:hunter2",
        "redis://me:hunter2@",
        "redis://:hunter2%@cache",
        "redis://:hunter2%00@cache",
        "redis://:hunter2@cache:99999",
        "redis://cache/hunter2",
        "redis://cache/0?password=hunter2",
        "unix://hunter2",
        "unix:///run/redis.sock?password=hunter2",
    };

    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        assert_int_equal(read_url(urls[i]), -EINVAL);
        assert_non_null(strstr(error.text, "redis.url: "));
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void settings_that_contradict_each_other_are_refused(void **state UNUSED)
{
    static const char *const sentinels[] = {"watcher"};
    static const struct store_redis_options rows[] = {
        {.url = "redis://cache/1", .cluster = true},
        {.url = "redis://cache", .master = "main"},
        {.url = "redis://cache", .prefix = "{one}:"},
        {.sentinels = sentinels, .sentinel_count = 1},
        {.sentinels = sentinels, .sentinel_count = 1, .master = "main", .cluster = true},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(redis_settings_read(&rows[i], &settings, &error), -EINVAL);
}

/* 0x31c3 is the published check value of CRC-16/XMODEM. */
static void a_slot_comes_from_the_first_tag_that_is_not_empty(void **state UNUSED)
{
    assert_int_equal(slot_of_key(SLICE("123456789")), 0x31c3);
    assert_int_equal(slot_of_key(SLICE("a}{123456789}{b}")), 0x31c3);
    assert_int_not_equal(slot_of_key(SLICE("{}{123456789}")), 0x31c3);
    assert_int_not_equal(slot_of_key(SLICE("{123456789")), 0x31c3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_give_a_server_a_login_and_a_database),
        cmocka_unit_test(a_bad_url_is_refused_without_being_quoted),
        cmocka_unit_test(settings_that_contradict_each_other_are_refused),
        cmocka_unit_test(a_slot_comes_from_the_first_tag_that_is_not_empty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
