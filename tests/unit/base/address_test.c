#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/address.h"
#include "base/endpoint.h"

static struct prefix prefix(const char *text)
{
    struct prefix parsed;
    struct error error;

    assert_int_equal(prefix_parse(slice_of(text), &parsed, &error), 0);
    return parsed;
}

static bool contains(const char *outer, const char *address)
{
    struct prefix network = prefix(outer);
    struct prefix host = prefix(address);

    return prefix_contains(&network, &host.address);
}

static void prefixes_are_written_in_one_form(void **state UNUSED)
{
    static const char *const rows[][2] = {
        {"192.0.2.7", "192.0.2.7/32"},
        {" 192.0.2.255/25\r", "192.0.2.128/25"},
        {"0.0.0.0/0", "0.0.0.0/0"},
        {"::ffff:192.0.2.7", "192.0.2.7/32"},
        {"::FFFF:c000:200/120", "192.0.2.0/24"},
        {"2001:DB8:0:0:1::/33", "2001:db8::/33"},
    };
    char text[ADDRESS_TEXT_MAX];

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct prefix parsed = prefix(rows[i][0]);

        assert_string_equal(prefix_format(&parsed, text), rows[i][1]);
    }
}

static void near_misses_are_not_prefixes(void **state UNUSED)
{
    static const char *const rows[] = {
        "",       "192.0.2",      "192.0.2.07", "192.0.2.0/", "192.0.2.0/33",
        "::/129", "192.0.2.0/-1", "[::1]",      "a.example"};
    struct prefix parsed;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(prefix_parse(slice_of(rows[i]), &parsed, &error), -EINVAL);
}

static void the_families_stay_apart(void **state UNUSED)
{
    assert_true(contains("0.0.0.0/0", "192.0.2.7"));
    assert_true(contains("::/0", "2001:db8::1"));
    assert_false(contains("::/0", "192.0.2.7"));
    assert_false(contains("0.0.0.0/0", "2001:db8::1"));
    assert_false(contains("192.0.2.0/25", "192.0.2.128"));
}

static void a_length_that_has_lost_a_digit_is_refused(void **state UNUSED)
{
    static const char *const slips[] = {"192.0.2.0/2", "192.0.2.7/3", "192.0.2.7/0", "2001:db8::/6",
                                        "2001:db8::1/12"};
    struct prefix prefix;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(slips); i++)
        assert_int_equal(prefix_parse(slice_of(slips[i]), &prefix, &error), -EINVAL);
    assert_non_null(strstr(error.text, "covers all of 2000::/12"));
    assert_true(contains("224.0.0.0/3", "240.0.0.1"));
    assert_true(contains("fc00::/7", "fd00::1"));
    assert_true(contains("10.1.2.3/8", "10.0.0.1"));
}

static void endpoints_keep_their_meaning(void **state UNUSED)
{
    static const char *const rows[][2] = {
        {"127.0.0.1:80", "127.0.0.1:80"},
        {" [::]:8080 ", "[::]:8080"},
        {"app-1.example:65535", "app-1.example:65535"},
        {"unix:a.sock", "unix:/etc/a.sock"},
        {"UNIX:/a.sock", "unix:/a.sock"},
        {"::1:80", NULL},
        {"a.example", NULL},
        {":80", NULL},
        {"a:0", NULL},
        {"a:65536", NULL},
        {"1.2.3.256:80", NULL},
        {"[::1:80", NULL},
        {"http://a:80", NULL},
        {"unix:", NULL},
        {"[", NULL},
    };
    char text[ENDPOINT_TEXT_MAX];
    struct endpoint endpoint;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(endpoint_parse(slice_of(rows[i][0]), "/etc", 0, &endpoint, &error),
                         rows[i][1] ? 0 : -EINVAL);
        if (rows[i][1])
            assert_string_equal(endpoint_format(&endpoint, text), rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_are_written_in_one_form),
        cmocka_unit_test(near_misses_are_not_prefixes),
        cmocka_unit_test(the_families_stay_apart),
        cmocka_unit_test(a_length_that_has_lost_a_digit_is_refused),
        cmocka_unit_test(endpoints_keep_their_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
