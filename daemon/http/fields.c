#include "http/fields.h"

enum { KEPT_BYTES = 4096 };

struct field *fields_add(struct fields *fields)
{
    if (fields->count == HTTP_HEADERS_MAX || !buffer_reserve(&fields->spans, sizeof(struct field)))
        return NULL;
    fields->spans.length += sizeof(struct field);

    struct field *field = fields_at(fields, fields->count++);
    *field = (struct field){0};
    return field;
}

struct span fields_keep(struct fields *fields, struct slice text)
{
    size_t offset = fields->text.length;

    buffer_append(&fields->text, text);
    return (struct span){offset, fields->text.length - offset};
}

bool fields_add_copy(struct fields *fields, struct slice name, struct slice value)
{
    struct field *field = fields_add(fields);

    if (field) {
        field->name = fields_keep(fields, name);
        field->value = fields_keep(fields, slice_trim(value));
    }
    return field != NULL;
}

bool fields_seal(struct fields *fields, struct header_list *headers)
{
    struct header *items = (void *)buffer_reserve(&fields->headers, fields->count * sizeof *items);

    if (!items || fields->text.failed)
        return false;
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = fields_at(fields, i);
        struct slice value = fields_text(fields, field->value);

        /* Both parsers have skipped the spaces in front. */
        while (value.length && (uint8_t)value.data[value.length - 1] <= ' ')
            value.length--;
        items[i].name = fields_text(fields, field->name);
        items[i].value = value;
        items[i].id = header_identify(items[i].name);
    }
    *headers = (struct header_list){items, fields->count};
    return true;
}

/* Whether it names headers, and does not only say what to do with the connection. */
static bool may_name_headers(const struct header *header)
{
    return header->id == HEADER_CONNECTION && !slice_equal_fold(header->value, SLICE("close")) &&
           !slice_equal_fold(header->value, SLICE("keep-alive"));
}

void fields_drop_hop_by_hop(struct fields *fields, struct header_list *headers)
{
    struct header *items = (void *)fields->headers.data;
    struct header connection = {0};
    size_t kept = 0;

    for (size_t i = 0; i < headers->count && !connection.id; i++)
        if (may_name_headers(&items[i]))
            connection = items[i];
    for (size_t i = 0; i < headers->count; i++)
        if (!http_is_hop_by_hop(&items[i], connection.id ? &connection : NULL))
            items[kept++] = items[i];
    headers->count = kept;
}

void fields_clear(struct fields *fields)
{
    if (MAX(fields->text.capacity, fields->headers.capacity) > KEPT_BYTES || fields->text.failed)
        fields_free(fields);
    fields->text.length = fields->spans.length = fields->count = 0;
}

void fields_free(struct fields *fields)
{
    buffer_free(&fields->text);
    buffer_free(&fields->spans);
    buffer_free(&fields->headers);
    fields->count = 0;
}
