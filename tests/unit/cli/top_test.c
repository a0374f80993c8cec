#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

#include "cli/top_rates.h"
#include "cli/top_view.h"
#include "support/verdicts.h"

static const char BEFORE[] =
    "{\"clock_ms\":1000,\"requests\":{\"passed\":100,\"refused\":50},\"kernel\":{\"dropped\":0},"
    "\"routes\":[{\"route\":\"/a\",\"passed\":10},{\"route\":\"/b\",\"passed\":90}]}";

static const char NOW[] =
    "{\"clock_ms\":3000,\"window_s\":10,\"requests\":{\"passed\":300,\"refused\":1},"
    "\"kernel\":{\"dropped\":5000000},\"routes\":[{\"route\":\"/b\",\"passed\":100},"
    "{\"route\":\"/new\",\"passed\":7},{\"route\":\"/a\",\"passed\":200}],"
    "\"accounts\":[{\"account\":\"\\u001b[2J\\n短いリンクの会社短いリンクの会社\",\"passed\":25}],"
    "\"dropped_sources\":[{\"address\":\"2001:db8:aaaa:bbbb::/64\",\"dropped\":9,"
    "\"reason\":\"prefix_connections\"}]}";

static cJSON *make_frame(void)
{
    CLEANUP(json_free) cJSON *before = cJSON_Parse(BEFORE);
    cJSON *now = cJSON_Parse(NOW);

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    top_add_rates(now, before);
    return now;
}

static void rates_follow_rows_that_move_and_are_never_negative(UNUSED void **state)
{
    CLEANUP(json_free) cJSON *frame = make_frame();
    const cJSON *requests = cJSON_GetObjectItem(frame, "requests");

    assert_true(top_number(requests, "passed_per_s") == 100);
    assert_true(top_number(requests, "refused_per_s") == 0);
    assert_int_equal(cell_count(frame, "routes", 0, "passed_per_s"), 5);
    assert_int_equal(cell_count(frame, "routes", 1, "passed_per_s"), 0);
    assert_int_equal(cell_count(frame, "routes", 2, "passed_per_s"), 95);
    assert_true(cell_of(frame, "accounts", 0, "passed_per_s")->valuedouble == 2.5);
}

static void names_stay_text_and_the_busiest_route_is_first(UNUSED void **state)
{
    CLEANUP(json_free) cJSON *frame = make_frame();
    CLEANUP(buffer_free) struct buffer screen = {0};

    top_view_draw(&(struct top_view){.columns = 160, .rows = 40}, frame, &screen);

    const char *text = buffer_string(&screen);
    assert_null(strchr(text, '\033'));
    assert_non_null(strstr(text, "\\x1b[2J\\x0a短い"));
    assert_non_null(strstr(text, "2.50M pkt/s"));
    assert_true(strstr(text, "\n/a") && strstr(text, "\n/a") < strstr(text, "\n/b"));
}

static void a_frame_fits_a_screen_of_any_size(UNUSED void **state)
{
    CLEANUP(json_free) cJSON *frame = make_frame();

    for (size_t columns = 1; columns < 130; columns += 2) {
        CLEANUP(buffer_free) struct buffer screen = {0};
        struct top_view view = {.columns = columns, .rows = 1 + columns % 31};
        wchar_t text[8192];
        wchar_t *line = text;
        size_t rows = 0;

        top_view_draw(&view, frame, &screen);
        assert_in_range(mbstowcs(text, buffer_string(&screen), COUNT_OF(text)), 1, 8191);
        for (wchar_t *end; (end = wcschr(line, L'\n')); line = end + 1, rows++)
            assert_in_range(wcswidth(line, (size_t)(end - line)), 0, columns);
        assert_in_range(rows, 1, view.rows);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_follow_rows_that_move_and_are_never_negative),
        cmocka_unit_test(names_stay_text_and_the_busiest_route_is_first),
        cmocka_unit_test(a_frame_fits_a_screen_of_any_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
