#include "cli/template.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/text.h"

const cJSON *template_find(const cJSON *object, struct slice path)
{
    char name[64];

    while (path.length && slice_to_string(slice_cut(&path, '.'), name, sizeof name))
        object = cJSON_GetObjectItemCaseSensitive(object, name);
    return object;
}

static bool is_set(const cJSON *value)
{
    if (cJSON_IsNumber(value))
        return value->valuedouble > 0;
    if (cJSON_IsString(value))
        return value->valuestring[0] != '\0';
    for (const cJSON *item = value ? value->child : NULL; item; item = item->next)
        if (is_set(item))
            return true;
    return cJSON_IsTrue(value);
}

static uint64_t count_of(const cJSON *value)
{
    return cJSON_IsNumber(value) ? (uint64_t)MIN(MAX(value->valuedouble, 0), 9e12) : 0;
}

static void append_count(struct buffer *text, uint64_t count)
{
    if (count < 1000) {
        buffer_append_number(text, count);
        return;
    }
    append_count(text, count / 1000);
    buffer_printf(text, ",%03u", (unsigned)(count % 1000));
}

static void append_members(struct buffer *text, const cJSON *collection)
{
    const char *separator = "";

    for (const cJSON *item = collection->child; item; item = item->next) {
        if (!is_set(item))
            continue;
        buffer_append(text, slice_of(separator));
        separator = ", ";
        if (item->string) {
            text_append_printable(text, slice_of(item->string));
            buffer_append(text, SLICE(" "));
            append_count(text, count_of(item));
        } else if (cJSON_IsNumber(item)) {
            buffer_append_number(text, count_of(item));
        } else {
            text_append_printable(text, slice_of(cJSON_GetStringValue(item)));
        }
    }
}

static void append_value(struct buffer *text, const cJSON *value, struct slice path)
{
    char span[DURATION_TEXT_MAX];
    bool is_span = path.length > 2 && slice_equal(slice_after(path, path.length - 2), SLICE("_s"));

    if (cJSON_IsNumber(value) && is_span)
        buffer_append(text, slice_of(duration_format((int64_t)count_of(value) * US_PER_S, span)));
    else if (cJSON_IsNumber(value))
        append_count(text, (uint64_t)MIN(MAX(value->valuedouble, 0), 1e19));
    else if (!is_set(value))
        buffer_append(text, SLICE("-"));
    else if (cJSON_IsString(value))
        text_append_printable(text, slice_of(value->valuestring));
    else
        append_members(text, value);
}

/* Says whether the field is set. */
static bool append_field(struct buffer *text, struct slice field, const cJSON *object)
{
    if (slice_skip_fold(&field, SLICE("?")))
        return is_set(template_find(object, field));

    struct slice path = slice_cut(&field, '#');
    const cJSON *value = template_find(object, path);

    append_value(text, value, path);
    if (field.length)
        buffer_printf(text, " %.*s%s", SLICE_PRINT(field), count_of(value) == 1 ? "" : "s");
    return is_set(value);
}

/* Says whether every field is set. */
static bool append_fields(struct buffer *text, struct slice template, const cJSON *object)
{
    bool all_set = true;

    while (template.length) {
        buffer_append(text, slice_cut(&template, '{'));
        if (template.length && !append_field(text, slice_cut(&template, '}'), object))
            all_set = false;
    }
    return all_set;
}

static void append_choice(struct buffer *text, struct slice choices, const cJSON *object)
{
    size_t length_before = text->length;

    while (choices.length && !append_fields(text, slice_cut(&choices, '|'), object))
        text->length = length_before;
}

void template_expand(struct buffer *text, const char *template, const cJSON *object)
{
    for (struct slice rest = slice_of(template); rest.length;) {
        append_fields(text, slice_cut(&rest, '['), object);
        append_choice(text, slice_cut(&rest, ']'), object);
    }
}
