#include "limit/rate.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/duration.h"

static bool parse_period(struct slice text, int64_t *period_us)
{
    struct error ignored;

    *period_us = duration_unit_us(text);
    return *period_us || duration_parse(text, period_us, &ignored) == 0;
}

static bool is_month(struct slice text)
{
    if (slice_skip_fold(&text, SLICE("1")))
        text = slice_trim(text);
    return slice_equal_fold(text, SLICE("month")) || slice_equal_fold(text, SLICE("mo"));
}

/* Takes the number from the front, with the "/" or "per" after it. Thousands may be grouped. */
static bool take_count(struct slice *text, uint64_t *count)
{
    char digits[24];
    size_t length = 0;
    size_t group = 0;
    bool grouped = false;

    for (; text->length && length < sizeof digits; *text = slice_after(*text, 1)) {
        char next = text->data[0];

        if (next >= '0' && next <= '9') {
            digits[length++] = next;
            group++;
        } else if ((next == ',' || next == '_') && (grouped ? group == 3 : group - 1 < 3)) {
            grouped = true;
            group = 0;
        } else {
            break;
        }
    }
    *text = slice_trim(*text);
    return (!grouped || group == 3) &&
           slice_to_number((struct slice){digits, length}, UINT64_MAX, count) &&
           (slice_skip_fold(text, SLICE("/")) || slice_skip_fold(text, SLICE("per ")));
}

int rate_parse(struct slice text, struct rate *rate, struct error *error)
{
    struct slice rest = slice_trim(text);
    uint64_t count;
    int64_t period_us = US_PER_S;
    bool counted = take_count(&rest, &count);
    bool monthly = is_month(slice_trim(rest));

    if (!counted || (!monthly && !parse_period(slice_trim(rest), &period_us)))
        return error_set(error, EINVAL,
                         "\"%.*s\" is not a rate; write it like \"10/min\" or \"1/15s\"",
                         SLICE_PRINT(text));
    if (count == 0)
        return error_set(error, EINVAL,
                         "\"%.*s\" allows nothing; write at least \"1/min\", or leave the limit "
                         "out to have none",
                         SLICE_PRINT(text));
    if (count > RATE_COUNT_MAX)
        return error_set(error, EINVAL, "\"%.*s\" counts too high; the most is %" PRIu32,
                         SLICE_PRINT(text), RATE_COUNT_MAX);
    if (period_us % US_PER_S || period_us / US_PER_S > RATE_PERIOD_MAX_S)
        return error_set(error, EINVAL,
                         "\"%.*s\" needs a period of whole seconds, from \"1s\" to \"366d\"",
                         SLICE_PRINT(text));
    *rate = (struct rate){(uint32_t)count, monthly ? RATE_MONTH : (uint32_t)(period_us / US_PER_S)};
    return 0;
}

const char *rate_format(struct rate rate, char text[static RATE_TEXT_MAX])
{
    static const struct {
        uint32_t length_s;
        const char *one;
        const char *several;
    } units[] = {{RATE_MONTH, "month", ""},
                 {86400, "day", "d"},
                 {3600, "h", "h"},
                 {60, "min", "min"},
                 {1, "s", "s"}};
    size_t i = 0;

    while (rate.period_s % units[i].length_s)
        i++;

    uint32_t multiple = rate.period_s / units[i].length_s;
    if (multiple == 1)
        snprintf(text, RATE_TEXT_MAX, "%" PRIu32 "/%s", rate.count, units[i].one);
    else
        snprintf(text, RATE_TEXT_MAX, "%" PRIu32 "/%" PRIu32 "%s", rate.count, multiple,
                 units[i].several);
    return text;
}
