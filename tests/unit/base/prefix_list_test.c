#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/prefix_list.h"

static void lists_read_the_same_however_they_were_saved(UNUSED void **state)
{
    static const char *const texts[] = {
        "192.0.2.0/24\n2001:db8::1\n",
        "\ufeff192.0.2.0/24\r\n\r\n\t2001:DB8::1  ",
        "; header\n192.0.2.0/24 ; listed\n# more\n2001:db8::1// one host\n",
        "# old line ends\r192.0.2.9/24\r2001:db8::1\r",
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char text[ADDRESS_TEXT_MAX];
        struct prefix *prefixes;
        struct error error;
        size_t count;

        assert_int_equal(prefix_list_parse(slice_of(texts[i]), &prefixes, &count, &error), 0);
        assert_int_equal(count, 2);
        assert_string_equal(prefix_format(&prefixes[0], text), "192.0.2.0/24");
        assert_string_equal(prefix_format(&prefixes[1], text), "2001:db8::1/128");
        free(prefixes);
    }
}

static void a_list_may_be_empty(UNUSED void **state)
{
    struct prefix *prefixes;
    struct error error;
    size_t count = 1;

    assert_int_equal(prefix_list_parse(SLICE("# none\n"), &prefixes, &count, &error), 0);
    assert_int_equal(count, 0);
    free(prefixes);
}

static void a_bad_line_is_named_and_nothing_is_returned(UNUSED void **state)
{
    static const char *const rows[][2] = {
        {"192.0.2.1\r\n\r\n192.0.2\r\n", "line 3: \"192.0.2\" is not an address"},
        {"192.0.2.0/33", "line 1: \"192.0.2.0/33\" needs a prefix length"},
        {"192.0.2.1 192.0.2.2", "line 1: \"192.0.2.1 192.0.2.2\" is not an address"},
        {"\n\033[2J", "line 2: \"\\x1b[2J\" is not an address"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct prefix *prefixes = NULL;
        struct error error;
        size_t count;

        assert_int_equal(prefix_list_parse(slice_of(rows[i][0]), &prefixes, &count, &error),
                         -EINVAL);
        assert_null(prefixes);
        assert_memory_equal(error.text, rows[i][1], strlen(rows[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_read_the_same_however_they_were_saved),
        cmocka_unit_test(a_list_may_be_empty),
        cmocka_unit_test(a_bad_line_is_named_and_nothing_is_returned),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
