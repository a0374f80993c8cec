#include "base/duration.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

#define DAY_US (86400 * US_PER_S)
#define LONGEST_US (36525 * DAY_US)

static const struct unit {
    int64_t length_us;
    const char *spellings[5];
} units[] = {
    {7 * DAY_US, {"w", "week", "weeks"}},
    {DAY_US, {"d", "day", "days"}},
    {3600 * US_PER_S, {"h", "hr", "hrs", "hour", "hours"}},
    {60 * US_PER_S, {"m", "min", "mins", "minute", "minutes"}},
    {US_PER_S, {"s", "sec", "secs", "second", "seconds"}},
    {US_PER_MS, {"ms", "msec", "millisecond", "milliseconds"}},
};

int64_t duration_unit_us(struct slice word)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units[i].spellings) && units[i].spellings[j]; j++)
            if (slice_equal_fold(word, slice_of(units[i].spellings[j])))
                return units[i].length_us;
    return 0;
}

/* Takes the run of digits, or of other characters, from the front. */
static struct slice take_run(struct slice *text, bool of_digits)
{
    struct slice run = {text->data, 0};

    while (run.length < text->length &&
           (run.data[run.length] >= '0' && run.data[run.length] <= '9') == of_digits)
        run.length++;
    *text = slice_after(*text, run.length);
    return slice_trim(run);
}

int duration_parse(struct slice text, int64_t *span_us, struct error *error)
{
    struct slice rest = slice_trim(text);
    int64_t total_us = 0;

    do {
        struct slice digits = take_run(&rest, true);
        int64_t unit_us = duration_unit_us(take_run(&rest, false));
        uint64_t count;

        if (!unit_us || !slice_to_number(digits, UINT64_MAX, &count))
            return error_set(error, EINVAL,
                             "\"%.*s\" is not a length of time; write it like \"30s\" or \"1h\"",
                             SLICE_PRINT(text));
        if (count > (uint64_t)((LONGEST_US - total_us) / unit_us))
            return error_set(error, EINVAL, "\"%.*s\" is longer than 100 years", SLICE_PRINT(text));
        total_us += (int64_t)count * unit_us;
    } while (rest.length);

    if (total_us == 0)
        return error_set(error, EINVAL, "\"%.*s\" is no time at all; write at least \"1s\"",
                         SLICE_PRINT(text));
    *span_us = total_us;
    return 0;
}

const char *duration_format(int64_t span_us, char text[static DURATION_TEXT_MAX])
{
    const struct unit *last = &units[COUNT_OF(units) - 1];
    const struct unit *unit = &units[1];

    while (unit < last && span_us < unit->length_us)
        unit++;

    int64_t count = MAX(span_us, 0) / unit->length_us;
    int64_t smaller = unit + 1 < last ? span_us % unit->length_us / unit[1].length_us : 0;
    int used =
        snprintf(text, DURATION_TEXT_MAX, "%" PRId64 "%s", count, count ? unit->spellings[0] : "s");

    if (smaller)
        snprintf(text + used, DURATION_TEXT_MAX - (size_t)used, "%" PRId64 "%s", smaller,
                 unit[1].spellings[0]);
    return text;
}
