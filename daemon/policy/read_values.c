/* The readers of single values that policy/reader.h declares. */
#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/duration.h"
#include "policy/reader.h"

static const struct {
    const char *spellings[3];
    unsigned shift;
} size_units[] = {
    {{"", "b", "bytes"}, 0},  {{"k", "kb", "kib"}, 10}, {{"m", "mb", "mib"}, 20},
    {{"g", "gb", "gib"}, 30}, {{"t", "tb", "tib"}, 40},
};

/* Empty unless the value is a string. */
static struct slice trimmed(const cJSON *value)
{
    return slice_trim(slice_of(cJSON_IsString(value) ? value->valuestring : ""));
}

static void store_number(uint64_t number, const struct field *field, void *target)
{
    if (field->size == sizeof(uint64_t)) {
        *(uint64_t *)target = number;
    } else if (field->size == sizeof(uint32_t)) {
        *(uint32_t *)target = (uint32_t)number;
    } else {
        assert(field->size == sizeof(uint16_t));
        *(uint16_t *)target = (uint16_t)number;
    }
}

bool value_is(const cJSON *value, bool wanted)
{
    return (wanted ? cJSON_IsTrue(value) : cJSON_IsFalse(value)) ||
           slice_equal_fold(trimmed(value), wanted ? SLICE("true") : SLICE("false"));
}

int read_boolean(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    if (!value_is(value, true) && !value_is(value, false))
        return reader_refuse(reader, value, field, "true or false");
    *(bool *)target = value_is(value, true);
    return 0;
}

static bool to_number(const cJSON *value, uint64_t max, uint64_t *number)
{
    if (!cJSON_IsNumber(value))
        return slice_to_number(trimmed(value), max, number);
    if (value->valuedouble < 0 || value->valuedouble > (double)max)
        return false;
    *number = (uint64_t)value->valuedouble;
    return (double)*number == value->valuedouble;
}

static int refuse_range(struct reader *reader, const cJSON *value, const struct field *field,
                        const char *what)
{
    char range[128];

    snprintf(range, sizeof range, "%s from %" PRIu64 " to %" PRIu64, what, field->min, field->max);
    return reader_refuse(reader, value, field, range);
}

int read_number(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    uint64_t number;

    if (!to_number(value, field->max, &number) || number < field->min)
        return refuse_range(reader, value, field, "a whole number");
    store_number(number, field, target);
    return 0;
}

static bool to_bytes(struct slice text, uint64_t max, uint64_t *bytes)
{
    struct slice digits = {text.data, strspn(text.data, "0123456789")};
    struct slice unit = slice_trim(slice_after(text, digits.length));

    for (size_t i = 0; i < COUNT_OF(size_units); i++) {
        for (size_t j = 0; j < COUNT_OF(size_units[i].spellings); j++) {
            if (slice_equal_fold(unit, slice_of(size_units[i].spellings[j])) &&
                slice_to_number(digits, max >> size_units[i].shift, bytes)) {
                *bytes <<= size_units[i].shift;
                return true;
            }
        }
    }
    return false;
}

int read_size(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    uint64_t bytes;

    if (!(to_number(value, field->max, &bytes) || to_bytes(trimmed(value), field->max, &bytes)) ||
        bytes < field->min)
        return refuse_range(reader, value, field, "a size in bytes");
    store_number(bytes, field, target);
    return 0;
}

static int read_duration(struct reader *reader, const cJSON *value, const struct field *field,
                         int64_t unit_us, void *target)
{
    char longest[DURATION_TEXT_MAX];
    char what[128];
    int64_t span_us;

    if (duration_parse(trimmed(value), &span_us, reader->error) == 0 && span_us % unit_us == 0 &&
        (uint64_t)(span_us / unit_us) <= field->max) {
        store_number((uint64_t)(span_us / unit_us), field, target);
        return 0;
    }
    snprintf(what, sizeof what, "a length of time from %s to %s",
             unit_us == US_PER_S ? "1s" : "1ms",
             duration_format((int64_t)field->max * unit_us, longest));
    return reader_refuse(reader, value, field, what);
}

int read_duration_ms(struct reader *reader, const cJSON *value, const struct field *field,
                     void *target)
{
    return read_duration(reader, value, field, US_PER_MS, target);
}

int read_duration_s(struct reader *reader, const cJSON *value, const struct field *field,
                    void *target)
{
    return read_duration(reader, value, field, US_PER_S, target);
}

int read_keyword(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    unsigned count = 0;

    if (!cJSON_IsString(value))
        return reader_refuse(reader, value, field, "a keyword");
    for (; field->words[count]; count++) {
        if (slice_equal_fold(trimmed(value), slice_of(field->words[count]))) {
            *(unsigned *)target = count;
            return 0;
        }
    }
    return reader_refuse_name(reader, trimmed(value), "one of the choices", field->words, count);
}

int read_rate(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    struct rate *rate = target;

    if (!cJSON_IsString(value) || strlen(value->valuestring) > NAME_MAX)
        return reader_refuse(reader, value, field, "a rate");

    int result = rate_parse(trimmed(value), rate, reader->error);
    if (result == 0 && rate->period_s == RATE_MONTH && field->max != RATE_MONTH)
        return reader_refuse(reader, value, field, "a steady rate, since months differ in length");
    return result;
}

int read_text(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    size_t longest = field->max ? field->max : PATH_MAX;
    struct slice text = trimmed(value);

    if (!cJSON_IsString(value))
        return reader_refuse(reader, value, field, "a string");
    if (text.length == 0)
        return error_set(reader->error, EINVAL, "it is empty; write it like %s", field->example);
    if (text.length > longest)
        return error_set(reader->error, EINVAL, "it has %zu bytes, and the most is %zu",
                         text.length, longest);
    return reader_keep(reader, text, target);
}

int read_string(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    struct slice text = {0};
    int result = read_text(reader, value, field, &text);

    *(const char **)target = text.data;
    return result;
}

int read_path(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    struct slice text = {0};
    int result = read_text(reader, value, field, &text);

    return result < 0 ? result : reader_make_absolute(reader, text, target);
}
