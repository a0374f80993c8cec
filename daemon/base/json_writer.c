#include "base/json_writer.h"

#include "base/clock.h"
#include "base/text.h"

static void begin_value(struct json_writer *writer, const char *name)
{
    if (writer->needs_comma)
        buffer_append(&writer->text, SLICE(","));
    writer->needs_comma = true;
    if (name) {
        text_append_json(&writer->text, slice_of(name));
        buffer_append(&writer->text, SLICE(":"));
    }
}

void json_put_raw(struct json_writer *writer, const char *name, struct slice value)
{
    begin_value(writer, name);
    buffer_append(&writer->text, value);
}

void json_open_object(struct json_writer *writer, const char *name)
{
    json_put_raw(writer, name, SLICE("{"));
    writer->needs_comma = false;
}

void json_close_object(struct json_writer *writer)
{
    buffer_append(&writer->text, SLICE("}"));
    writer->needs_comma = true;
}

void json_open_array(struct json_writer *writer, const char *name)
{
    json_put_raw(writer, name, SLICE("["));
    writer->needs_comma = false;
}

void json_close_array(struct json_writer *writer)
{
    buffer_append(&writer->text, SLICE("]"));
    writer->needs_comma = true;
}

void json_put_slice(struct json_writer *writer, const char *name, struct slice value)
{
    begin_value(writer, name);
    text_append_json(&writer->text, value);
}

void json_put_string(struct json_writer *writer, const char *name, const char *value)
{
    if (value && value[0])
        json_put_slice(writer, name, slice_of(value));
    else
        json_put_raw(writer, name, SLICE("null"));
}

void json_put_number(struct json_writer *writer, const char *name, uint64_t value)
{
    begin_value(writer, name);
    buffer_append_number(&writer->text, value);
}

void json_put_bool(struct json_writer *writer, const char *name, bool value)
{
    json_put_raw(writer, name, value ? SLICE("true") : SLICE("false"));
}

void json_put_time(struct json_writer *writer, const char *name, int64_t wall_us)
{
    time_t seconds = wall_us / US_PER_S;
    struct tm parts;
    char text[32];
    bool is_valid = gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%FT%TZ", &parts);

    json_put_string(writer, name, is_valid ? text : NULL);
}
