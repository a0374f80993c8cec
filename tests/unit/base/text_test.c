#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/duration.h"
#include "base/text.h"

static void hostile_text_stays_text(void **state UNUSED)
{
    static const char *const rows[][3] = {
        {"caf\xc3\xa9 \xf0\x9f\x94\x97", "caf\xc3\xa9 \xf0\x9f\x94\x97",
         "\"caf\xc3\xa9 \xf0\x9f\x94\x97\""},
        {"a\"\\\n\x1b[2J", "a\"\\\\x0a\\x1b[2J", "\"a\\\"\\\\\\u000a\\u001b[2J\""},
        {"\xc2\x9b", "\\x9b", "\"\\u009b\""},
        {"\xc0\xaf", "\\xc0\\xaf", "\"\\ufffd\\ufffd\""},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\""},
        {"\xe2\x82", "\\xe2\\x82", "\"\\ufffd\\ufffd\""},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        CLEANUP(buffer_free) struct buffer printable = {0};
        CLEANUP(buffer_free) struct buffer json = {0};

        text_append_printable(&printable, slice_of(rows[i][0]));
        text_append_json(&json, slice_of(rows[i][0]));
        assert_string_equal(buffer_string(&printable), rows[i][1]);
        assert_string_equal(buffer_string(&json), rows[i][2]);
        assert_int_equal(text_is_printable(slice_of(rows[i][0])), i == 0);
    }
}

static void a_slip_finds_its_word_and_nonsense_does_not(void **state UNUSED)
{
    static const char *const names[] = {"status", "account", "ban"};

    assert_string_equal(text_nearest(SLICE("stauts"), names, 3), "status");
    assert_string_equal(text_nearest(SLICE("ACOUNT"), names, 3), "account");
    assert_null(text_nearest(SLICE("xyzzy"), names, 3));
}

static void durations_read_as_people_write_them(void **state UNUSED)
{
    static const char *const rows[][2] = {
        {"30s", "30s"},
        {"90 Minutes", "1h30m"},
        {"1h 30m", "1h30m"},
        {"250ms", "250ms"},
        {"2w", "14d"},
        {"10", NULL},
        {"0s", NULL},
        {"-1s", NULL},
        {"1.5h", NULL},
        {"", NULL},
        {"99999999999999999999d", NULL},
        {"36526d", NULL},
    };
    char text[DURATION_TEXT_MAX];
    struct error error;
    int64_t span_us;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(duration_parse(slice_of(rows[i][0]), &span_us, &error),
                         rows[i][1] ? 0 : -EINVAL);
        if (rows[i][1])
            assert_string_equal(duration_format(span_us, text), rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hostile_text_stays_text),
        cmocka_unit_test(a_slip_finds_its_word_and_nonsense_does_not),
        cmocka_unit_test(durations_read_as_people_write_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
