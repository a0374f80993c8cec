#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/json.h"

static void comments_end_at_strings_and_strings_at_comments(UNUSED void **state)
{
    CLEANUP(json_free) cJSON *value = NULL;
    struct error error;
    struct slice text = SLICE("\xef\xbb\xbf// it's \"open\r\n{ /*/ } **/ \"a\": \"/v1/**\",\r\n"
                              "\"b\": \"*/ \\\" // \\\\\", \"c\": True } // end");

    assert_int_equal(json_parse(text, &value, &error), 0);
    assert_string_equal(cJSON_GetObjectItem(value, "a")->valuestring, "/v1/**");
    assert_string_equal(cJSON_GetObjectItem(value, "b")->valuestring, "*/ \" // \\");
    assert_true(cJSON_IsTrue(cJSON_GetObjectItem(value, "c")));
}

static void bad_text_is_refused_with_its_place(UNUSED void **state)
{
    static const struct {
        struct slice text;
        const char *message;
    } rows[] = {
        {SLICE_INIT(""), "it is empty"},
        {SLICE_INIT(" // nothing\n"), "it is empty"},
        {SLICE_INIT("{}\n{}"), "line 2, column 1: this is not valid JSON"},
        {SLICE_INIT("/* a\nb */ {\n\"a\": 1\n\"b\": 2}"), "line 4, column 1: this is not valid"},
        {SLICE_INIT("{\"a\": [1,\n]}"), "line 1, column 9: nothing follows this comma"},
        {SLICE_INIT("{\n\"a\": [1}"), "line 2, column 8: this bracket matches none"},
        {SLICE_INIT("{\n\"a\": [1"), "line 2, column 6: this bracket is never closed"},
        {SLICE_INIT("{\"a\": \"b\n}"), "line 1, column 7: this string has no closing quote"},
        {SLICE_INIT("{} /* a"), "column 4: this comment has no closing"},
        {SLICE_INIT("# a\n{}"), "line 1, column 1: a comment starts with //"},
        {SLICE_INIT("{“a”: 1}"), "column 2: this character belongs inside a string"},
        {SLICE_INIT("\"a\\u0000b\""), "column 3: a string cannot hold \\u0000"},
        {SLICE_INIT("\"a\\uzzzzb\""), "column 3: this is not an escape"},
        {SLICE_INIT("\"a\\"), "column 3: this is not an escape"},
        {SLICE_INIT("\"a\033\""), "column 3: a string cannot hold a control character"},
        {SLICE_INIT("{}\n\"\xe9\""), "line 2, column 1: this line is not UTF-8"},
        {SLICE_INIT("{\0}\0"), "column 1: this line is not UTF-8"},
        {SLICE_INIT("{\"a\": 1, \"b\": 2, \"\\u0061\": 3}"), "\"a\" is repeated"},
        {SLICE_INIT("{\"a\": [{\"x\": [1]}, {\"b\": {\"c\": 1, \"c\": 1}}]}"),
         "a[1].b: \"c\" is repeated"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        cJSON *value = NULL;
        struct error error;

        assert_int_equal(json_parse(rows[i].text, &value, &error), -EINVAL);
        assert_null(value);
        if (strncmp(error.text, rows[i].message, strlen(rows[i].message)) != 0)
            fail_msg("got: %s\nwanted: %s", error.text, rows[i].message);
    }
}

static void nesting_stops_at_its_limit(UNUSED void **state)
{
    for (size_t depth = JSON_DEPTH_MAX; depth <= JSON_DEPTH_MAX + 1; depth++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        CLEANUP(json_free) cJSON *value = NULL;
        struct error error;

        for (size_t i = 0; i < 2 * depth; i++)
            buffer_append(&text, i < depth ? SLICE("[") : SLICE("]"));
        assert_int_equal(json_parse(buffer_slice(&text), &value, &error),
                         depth > JSON_DEPTH_MAX ? -EINVAL : 0);
    }
}

static void two_spellings_of_a_name_repeat_only_for_those_who_ask(UNUSED void **state)
{
    CLEANUP(json_free) cJSON *value = NULL;
    struct error error;

    assert_int_equal(json_parse(SLICE("{\"id\": 1, \"x\": 2, \" ID\": 3}"), &value, &error), 0);
    assert_int_equal(json_check_spellings(value, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_end_at_strings_and_strings_at_comments),
        cmocka_unit_test(bad_text_is_refused_with_its_place),
        cmocka_unit_test(nesting_stops_at_its_limit),
        cmocka_unit_test(two_spellings_of_a_name_repeat_only_for_those_who_ask),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
