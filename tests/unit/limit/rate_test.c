#include "support/store_suite.h"

static void ordinary_spellings_mean_the_same(void **state UNUSED)
{
    static const struct {
        const char *text;
        struct rate rate;
    } rows[] = {
        {"10/min", {10, 60}},
        {" 10 / Minute ", {10, 60}},
        {"10/m", {10, 60}},
        {"10 per minute", {10, 60}},
        {"1/15s", {1, 15}},
        {"5/s", {5, 1}},
        {"500/6h", {500, 21600}},
        {"10,000/day", {10000, 86400}},
        {"1/30d", {1, 30 * 86400}},
        {"100000/month", {100000, RATE_MONTH}},
        {"1000000000/s", {1000000000, 1}},
    };
    char text[RATE_TEXT_MAX];
    struct error error;
    struct rate rate;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(rate_parse(slice_of(rows[i].text), &rate, &error), 0);
        assert_memory_equal(&rate, &rows[i].rate, sizeof rate);
        assert_int_equal(rate_parse(slice_of(rate_format(rate, text)), &rate, &error), 0);
        assert_memory_equal(&rate, &rows[i].rate, sizeof rate);
    }
}

static void a_bad_rate_is_quoted_in_its_error(void **state UNUSED)
{
    static const char *const rows[] = {"ten/min", "10",     "10/",      "/min",         "0/min",
                                       "-1/min",  "1.5/s",  "1,5/s",    "10/fortnight", "10/0s",
                                       "1/500ms", "1/400d", "10/min/s", "4000000001/s"};
    struct error error;
    struct rate rate;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(rate_parse(slice_of(rows[i]), &rate, &error), -EINVAL);
        assert_non_null(strstr(error.text, rows[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_spellings_mean_the_same),
        cmocka_unit_test(a_bad_rate_is_quoted_in_its_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
