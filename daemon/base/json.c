#include "base/json.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

/* A copy of the text on its way to cJSON, which knows no comments and forgives too much. */
struct scan {
    char *text;
    size_t length;
    size_t at;
    size_t depth;
    size_t opened_at[JSON_DEPTH_MAX];
};

static int fail_at(const struct scan *scan, size_t offset, const char *cause, struct error *error)
{
    size_t line = 1;
    size_t column = 1;

    for (size_t i = 0; i < offset && i < scan->length; i++) {
        line += scan->text[i] == '\n';
        column = scan->text[i] == '\n' ? 1 : column + ((scan->text[i] & 0xc0) != 0x80);
    }
    /* One line is a request's body, or a record whose caller knows the line. */
    if (!memchr(scan->text, '\n', scan->length))
        return error_set(error, EINVAL, "column %zu: %s", column, cause);
    return error_set(error, EINVAL, "line %zu, column %zu: %s", line, column, cause);
}

static int check_encoding(const struct scan *scan, struct error *error)
{
    for (struct slice rest = {scan->text, scan->length}; rest.length;) {
        struct slice line = slice_cut(&rest, '\n');

        if (!text_is_utf8(line) || memchr(line.data, '\0', line.length))
            return fail_at(scan, (size_t)(line.data - scan->text),
                           "this line is not UTF-8 text; save the file as UTF-8", error);
    }
    return 0;
}

static int skip_string(struct scan *scan, struct error *error)
{
    size_t start = scan->at++;

    for (; scan->text[scan->at] != '"'; scan->at++) {
        const char *next = scan->text + scan->at;

        if (*next == '\0' || *next == '\n' || *next == '\r')
            return fail_at(scan, start, "this string has no closing quote on its line", error);
        if ((uint8_t)*next < ' ' && *next != '\t')
            return fail_at(scan, scan->at, "a string cannot hold a control character", error);
        if (*next != '\\')
            continue;

        /* cJSON reads a \u escape that is not hexadecimal as zero, which ends the string. */
        bool is_code = next[1] == 'u' && strspn(next + 2, "0123456789abcdefABCDEF") >= 4;
        if (is_code && strncmp(next + 2, "0000", 4) == 0)
            return fail_at(scan, scan->at, "a string cannot hold \\u0000", error);
        if (!is_code && (!next[1] || !strchr("\"\\/bfnrt", next[1])))
            return fail_at(scan, scan->at, "this is not an escape; write a backslash as \\\\",
                           error);
        scan->at++;
    }
    scan->at++;
    return 0;
}

/* Line ends stay, so that later errors name the right line. */
static int blank_comment(struct scan *scan, struct error *error)
{
    const char *start = scan->text + scan->at;
    const char *end = start[1] == '*' ? start + 2 : start + strcspn(start, "\r\n");

    if (start[1] == '*') {
        while (*end && (end[0] != '*' || end[1] != '/'))
            end++;
        if (!*end)
            return fail_at(scan, scan->at, "this comment has no closing */", error);
        end += 2;
    }
    for (; scan->text + scan->at < end; scan->at++)
        if (scan->text[scan->at] != '\n')
            scan->text[scan->at] = ' ';
    return 0;
}

/* Takes one byte that is outside strings and comments. `previous` is the last such, or a quote. */
static int take_syntax(struct scan *scan, size_t previous, struct error *error)
{
    char *next = scan->text + scan->at;

    if (*next == '{' || *next == '[') {
        if (scan->depth == JSON_DEPTH_MAX)
            return fail_at(scan, scan->at, "values nest more than 32 deep", error);
        scan->opened_at[scan->depth++] = scan->at;
    } else if (*next == '}' || *next == ']') {
        if (scan->text[previous] == ',')
            return fail_at(scan, previous, "nothing follows this comma; remove it", error);
        if (!scan->depth || (scan->text[scan->opened_at[--scan->depth]] == '{') != (*next == '}'))
            return fail_at(scan, scan->at, "this bracket matches none that is open", error);
    } else if (*next == '#') {
        return fail_at(scan, scan->at, "a comment starts with //, not #", error);
    } else if (*next == '\'' || (uint8_t)*next > '~' || (uint8_t)*next < ' ') {
        return fail_at(scan, scan->at,
                       "this character belongs inside a string; strings take plain \" quotes",
                       error);
    }
    *next = ascii_lower(*next); /* for True and FALSE */
    scan->at++;
    return 0;
}

static int prepare(struct scan *scan, struct error *error)
{
    size_t previous = 0;
    bool is_empty = true;
    int result = check_encoding(scan, error);

    while (result == 0 && scan->at < scan->length) {
        const char *next = scan->text + scan->at;

        if (strchr(" \t\r\n", *next)) {
            scan->at++;
        } else if (next[0] == '/' && (next[1] == '/' || next[1] == '*')) {
            result = blank_comment(scan, error);
        } else {
            result = *next == '"' ? skip_string(scan, error) : take_syntax(scan, previous, error);
            previous = scan->at - 1;
            is_empty = false;
        }
    }
    if (result == 0 && is_empty)
        return error_set(error, EINVAL, "it is empty; write a JSON object, { … }");
    if (result == 0 && scan->depth)
        return fail_at(scan, scan->opened_at[scan->depth - 1], "this bracket is never closed",
                       error);
    return result;
}

static int compare_exactly(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_loosely(const void *a, const void *b)
{
    struct slice first = slice_trim(slice_of(*(const char *const *)a));
    struct slice second = slice_trim(slice_of(*(const char *const *)b));

    if (first.length != second.length)
        return first.length < second.length ? -1 : 1;
    return strncasecmp(first.data, second.data, first.length);
}

static int check_names(const cJSON *object, int (*compare)(const void *, const void *),
                       struct error *error)
{
    size_t count = 0;
    int result = 0;

    if (!cJSON_IsObject(object) || !object->child || !object->child->next)
        return 0;

    const char **names = calloc((size_t)cJSON_GetArraySize(object), sizeof *names);
    if (!names)
        return error_no_memory(error);
    for (const cJSON *member = object->child; member; member = member->next)
        names[count++] = member->string;
    qsort(names, count, sizeof *names, compare);
    for (size_t i = 1; i < count && result == 0; i++)
        if (compare(&names[i - 1], &names[i]) == 0)
            result = error_set(error, EINVAL, "\"%.80s\" is repeated; keep one", names[i]);
    free(names);
    return result;
}

int json_check_spellings(const cJSON *object, struct error *error)
{
    return check_names(object, compare_loosely, error);
}

/* On failure, `place` is left as the path of the object at fault. */
static int check_repeats(const cJSON *value, struct buffer *place, struct error *error)
{
    size_t length = place->length;
    size_t index = 0;
    int result = check_names(value, compare_exactly, error);

    for (const cJSON *item = value->child; item && result == 0; item = item->next, index++) {
        if (!item->child)
            continue;
        place->length = length;
        if (item->string)
            buffer_printf(place, "%s%.80s", length ? "." : "", item->string);
        else
            buffer_printf(place, "[%zu]", index);
        result = check_repeats(item, place, error);
    }
    return result;
}

int json_parse(struct slice text, cJSON **value, struct error *error)
{
    /* cJSON writes a global on every parse. */
    static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;
    CLEANUP(buffer_free) struct buffer copy = {0};
    CLEANUP(buffer_free) struct buffer place = {0};
    const char *end = NULL;

    buffer_append(&copy, text_skip_bom(text));
    if (!buffer_string(&copy))
        return error_no_memory(error);

    struct scan scan = {.text = copy.data, .length = copy.length};
    int result = prepare(&scan, error);
    if (result < 0)
        return result;

    pthread_mutex_lock(&parser_lock);
    cJSON *parsed = cJSON_ParseWithLengthOpts(copy.data, copy.length + 1, &end, true);
    pthread_mutex_unlock(&parser_lock);
    if (!parsed)
        return fail_at(&scan, end ? (size_t)(end - copy.data) : 0,
                       "this is not valid JSON; look here and just before for stray text, or a "
                       "missing comma, colon or quote",
                       error);

    result = check_repeats(parsed, &place, error);
    if (result < 0) {
        cJSON_Delete(parsed);
        return place.length ? error_locate(error, result, "%.*s", SLICE_PRINT(buffer_slice(&place)))
                            : result;
    }
    *value = parsed;
    return 0;
}
