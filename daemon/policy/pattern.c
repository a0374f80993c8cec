#include "policy/pattern.h"

/* Those that an HTTP/1.1 request can carry here. Any other is a slip that would never match. */
static const char *const methods[] = {
    "GET",   "HEAD",     "POST",    "PUT",       "PATCH",       "DELETE",     "OPTIONS",
    "QUERY", "TRACE",    "CONNECT", "PURGE",     "LINK",        "UNLINK",     "COPY",
    "LOCK",  "MKCOL",    "MOVE",    "SEARCH",    "PROPFIND",    "PROPPATCH",  "UNLOCK",
    "BIND",  "REBIND",   "UNBIND",  "ACL",       "REPORT",      "MKACTIVITY", "CHECKOUT",
    "MERGE", "M-SEARCH", "NOTIFY",  "SUBSCRIBE", "UNSUBSCRIBE", "MKCALENDAR", "SOURCE",
};

enum { COMMON_METHODS = 7 };

static int refuse(struct reader *reader, const struct match *match, const char *cause)
{
    return error_set(reader->error, EINVAL, "\"%.120s\" %s", match->text.data, cause);
}

const char *pattern_find_method(struct slice word)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (slice_equal_fold(word, slice_of(methods[i])))
            return methods[i];
    return NULL;
}

/* What is wrong with a segment that is not a wildcard, as it was written, or NULL. */
static const char *literal_fault(struct slice written, struct slice decoded)
{
    if (memchr(written.data, '*', written.length))
        return "has \"*\" inside a segment; \"*\" stands for a whole one, as in \"/links/*\"";
    if (written.data[0] == ':' || written.data[0] == '{')
        return "names a parameter; write \"*\" for any segment, as in \"/links/*\", or %3A or %7B "
               "for the character itself";
    return decoded.length > PATH_SEGMENT_BYTES_MAX ? "has a segment of more than 255 bytes" : NULL;
}

static int read_segments(struct reader *reader, struct slice text, struct match *match)
{
    struct pattern *pattern = &match->pattern;
    struct path path;

    if (memchr(text.data, '?', text.length))
        return refuse(reader, match, "has a query; move it to \"query\": { \"name\": \"value\" }");
    if (!path_read(text, 0, &path))
        return refuse(reader, match,
                      "can match no request, since it has a dot segment, a backslash, a space, "
                      "\"#\" or a broken escape; write it like \"/api/create\"");
    if (path.count > PATH_SEGMENTS_MAX)
        return refuse(reader, match, "has more than 32 segments");

    struct slice *segments = arena_allocate(reader->arena, path.count, sizeof *segments);
    if (!segments)
        return error_no_memory(reader->error);
    pattern->segments = segments;
    while (text.length) {
        struct slice written = slice_cut(&text, '/');
        size_t at = pattern->segment_count;

        if (written.length == 0)
            continue;
        if (pattern->takes_rest)
            return refuse(reader, match, "goes on after \"**\", which must be last: \"/v1/**\"");
        pattern->takes_rest = slice_equal(written, SLICE("**"));
        pattern->segment_count += !pattern->takes_rest;
        if (pattern->takes_rest || slice_equal(written, SLICE("*")))
            continue;

        const char *fault = literal_fault(written, path.segments[at]);
        int result = fault ? refuse(reader, match, fault)
                           : reader_keep(reader, path.segments[at], &segments[at]);
        if (result < 0)
            return result;
    }
    return 0;
}

int read_match(struct reader *reader, const cJSON *value, const struct field *field, void *target)
{
    CLEANUP(buffer_free) struct buffer tidy = {0};
    struct match *match = target;
    int result = read_text(reader, value, field, &match->text);

    if (result < 0)
        return result;

    struct slice word = {match->text.data, strcspn(match->text.data, " \t/")};
    struct slice path = slice_trim(slice_after(match->text, word.length));
    if (path.length == 0 || path.data[0] != '/' ||
        (word.length && path.data == word.data + word.length))
        return reader_refuse(reader, value, field, "a path, or a method and a path");
    if (word.length) {
        const char *method = pattern_find_method(word);

        if (!method)
            return reader_refuse_name(reader, word, "a method", methods, COMMON_METHODS);
        match->pattern.method = slice_of(method);
        buffer_printf(&tidy, "%s %.*s", method, SLICE_PRINT(path));
        result = reader_keep_buffer(reader, &tidy, &match->text);
    }
    return result < 0 ? result : read_segments(reader, path, match);
}
