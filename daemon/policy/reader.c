#include "policy/reader.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { FIELDS_MAX = 32, NAMES_LISTED_MAX = 24, QUOTED_MAX = 80 };

int reader_keep(struct reader *reader, struct slice text, struct slice *copy)
{
    *copy = (struct slice){arena_copy(reader->arena, text), text.length};
    return copy->data ? 0 : error_no_memory(reader->error);
}

int reader_keep_buffer(struct reader *reader, struct buffer *text, struct slice *copy)
{
    return text->failed ? error_no_memory(reader->error)
                        : reader_keep(reader, buffer_slice(text), copy);
}

int reader_make_absolute(struct reader *reader, struct slice path, const char **absolute)
{
    CLEANUP(buffer_free) struct buffer joined = {0};
    struct slice copy = {0};

    if (path.length == 0 || path.data[0] != '/') {
        slice_skip_fold(&path, SLICE("./"));
        buffer_printf(&joined, "%s/", reader->folder);
    }
    buffer_append(&joined, path);

    int result = reader_keep_buffer(reader, &joined, &copy);
    *absolute = copy.data;
    return result;
}

int reader_read_file(struct reader *reader, const char *path, struct buffer *contents)
{
    const struct policy_source *source = reader->source;
    int result = (source->read ? source->read : policy_read_file)(source->context, path, contents);

    if (result == -EFBIG || contents->length > POLICY_FILE_BYTES_MAX)
        return error_set(reader->error, EFBIG, "\"%s\" is larger than %d MiB", path,
                         POLICY_FILE_BYTES_MAX >> 20);
    if (result < 0)
        return error_set(reader->error, -result, "cannot read \"%s\": %s", path,
                         result == -EBADMSG ? "its gzip data is damaged" : strerror(-result));
    return contents->failed ? error_no_memory(reader->error) : 0;
}

void reader_enter(struct reader *reader, const char *name)
{
    buffer_printf(&reader->place, "%s%.*s", reader->place.length ? "." : "", QUOTED_MAX, name);
}

int reader_refuse(struct reader *reader, const cJSON *value, const struct field *field,
                  const char *what)
{
    char quoted[QUOTED_MAX + 8];
    const char *shown = quoted;

    if (cJSON_IsArray(value) || cJSON_IsObject(value))
        shown = cJSON_IsArray(value) ? "a list" : "an object";
    else if (reader->in_secret)
        shown = "the value";
    else if (cJSON_IsString(value))
        snprintf(quoted, sizeof quoted, "\"%.*s%s\"", QUOTED_MAX, value->valuestring,
                 strlen(value->valuestring) > QUOTED_MAX ? "…" : "");
    else if (cJSON_IsNumber(value))
        snprintf(quoted, sizeof quoted, "%.15g", value->valuedouble);
    else
        shown = cJSON_IsNull(value) ? "null" : cJSON_IsTrue(value) ? "true" : "false";
    return error_set(reader->error, EINVAL, "%s is not %s; write it like %s", shown, what,
                     field->example);
}

int reader_refuse_name(struct reader *reader, struct slice typed, const char *what,
                       const char *const *names, size_t count)
{
    CLEANUP(buffer_free) struct buffer advice = {0};
    const char *nearest = text_nearest(typed, names, count);

    if (nearest)
        buffer_printf(&advice, "did you mean \"%s\"?", nearest);
    else
        buffer_append(&advice, count ? SLICE("use ") : SLICE("there are none"));
    for (size_t i = 0; !nearest && i < MIN(count, NAMES_LISTED_MAX); i++)
        buffer_printf(&advice, "%s\"%s\"", i == 0 ? "" : i + 1 < count ? ", " : " or ", names[i]);

    /* No name has these, and a URL with a password does. */
    if (reader->in_secret &&
        (memchr(typed.data, ':', typed.length) || memchr(typed.data, '@', typed.length)))
        typed = SLICE("…");
    typed.length = MIN(typed.length, QUOTED_MAX);
    return error_set(reader->error, EINVAL, "\"%.*s\" is not %s; %.*s", SLICE_PRINT(typed), what,
                     SLICE_PRINT(buffer_slice(&advice)));
}

void reader_warn(struct reader *reader, const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    struct policy *policy = reader->policy;
    struct error text;
    va_list arguments;

    if (policy->warning_count == POLICY_WARNINGS_MAX)
        return;
    va_start(arguments, format);
    vsnprintf(text.text, sizeof text.text, format, arguments);
    va_end(arguments);
    if (reader->place.length)
        error_locate(&text, 0, "%.*s", SLICE_PRINT(buffer_slice(&reader->place)));
    error_locate(&text, 0, "%s", reader->source->path);
    text_append_printable(&line, slice_of(text.text));

    const char *kept = arena_copy(reader->arena, buffer_slice(&line));
    if (kept)
        policy->warnings[policy->warning_count++] = kept;
}

static bool is_named(const cJSON *member, const char *name)
{
    return slice_equal_fold(slice_trim(slice_of(member->string)), slice_of(name));
}

const cJSON *value_member(const cJSON *object, const char *name)
{
    const cJSON *member = cJSON_IsObject(object) ? object->child : NULL;

    while (member && !is_named(member, name))
        member = member->next;
    return member;
}

static int check_members(struct reader *reader, const cJSON *object, const struct field *fields)
{
    const char *names[FIELDS_MAX];
    size_t count = 0;

    for (; fields[count].name; count++) {
        assert(count < FIELDS_MAX);
        names[count] = fields[count].name;
    }
    for (const cJSON *member = object->child; member; member = member->next) {
        size_t i = 0;

        while (i < count && !is_named(member, names[i]))
            i++;
        if (i == count)
            return reader_refuse_name(reader, slice_trim(slice_of(member->string)), "a field here",
                                      names, count);
    }
    return json_check_spellings(object, reader->error);
}

int read_object(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    size_t place_length = reader->place.length;

    if (!cJSON_IsObject(value))
        return reader_refuse(reader, value, field, "an object");

    int result = check_members(reader, value, field->fields);
    for (const struct field *row = field->fields; row->name && result == 0; row++) {
        const cJSON *member = value_member(value, row->name);

        if (!member && row->required)
            return error_set(reader->error, EINVAL, "\"%s\" is missing; add \"%s\": %s", row->name,
                             row->name, row->example);
        if (!member)
            continue;
        reader_enter(reader, row->name);
        result = row->read(reader, member, row, (char *)target + row->offset);
        if (result == 0)
            reader->place.length = place_length;
    }
    return result;
}

static int read_items(struct reader *reader, const cJSON *value, bool is_lone,
                      const struct field *field, read_function *read_item, size_t item_size,
                      struct list *list)
{
    size_t place_length = reader->place.length;
    size_t count = is_lone ? 1 : (size_t)cJSON_GetArraySize(value);
    const cJSON *item = is_lone ? value : value->child;

    if (count < field->min)
        return error_set(reader->error, EINVAL, "it is empty; write it like %s", field->example);
    if (count > field->max)
        return error_set(reader->error, EINVAL, "it has %zu entries, and the most is %" PRIu64,
                         count, field->max);
    *list = (struct list){arena_allocate(reader->arena, count, item_size), count};
    if (!list->items)
        return error_no_memory(reader->error);
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (!is_lone && item->string)
            reader_enter(reader, item->string);
        else if (!is_lone)
            buffer_printf(&reader->place, "[%zu]", i);

        /* The field's bounds are those of the list, not of its items. */
        struct field item_field = *field;
        item_field.min = item_field.max = 0;

        int result = read_item(reader, item, &item_field, (char *)list->items + i * item_size);
        if (result < 0)
            return result;
        reader->place.length = place_length;
    }
    return 0;
}

int read_list(struct reader *reader, const cJSON *value, const struct field *field,
              read_function *read_item, size_t item_size, struct list *list)
{
    return read_items(reader, value, !cJSON_IsArray(value), field, read_item, item_size, list);
}

int read_map(struct reader *reader, const cJSON *value, const struct field *field,
             read_function *read_item, size_t item_size, struct list *list)
{
    if (!cJSON_IsObject(value))
        return reader_refuse(reader, value, field, "an object");

    int result = json_check_spellings(value, reader->error);
    return result < 0 ? result
                      : read_items(reader, value, false, field, read_item, item_size, list);
}
