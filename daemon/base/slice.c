#include "base/slice.h"

#include "base/macros.h"

bool slice_skip_fold(struct slice *text, struct slice prefix)
{
    if (text->length < prefix.length ||
        !slice_equal_fold((struct slice){text->data, prefix.length}, prefix))
        return false;
    *text = slice_after(*text, prefix.length);
    return true;
}

bool slice_may_start_with(struct slice text, struct slice prefix)
{
    text.length = prefix.length = MIN(text.length, prefix.length);
    return slice_equal(text, prefix);
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct slice slice_trim(struct slice text)
{
    while (text.length && is_blank(text.data[0]))
        text = slice_after(text, 1);
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    return text;
}

struct slice slice_cut(struct slice *text, char separator)
{
    const char *found = text->length ? memchr(text->data, separator, text->length) : NULL;
    struct slice before = {text->data, found ? (size_t)(found - text->data) : text->length};

    *text = slice_after(*text, before.length + (found ? 1 : 0));
    return before;
}

bool slice_to_number(struct slice text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;

    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < '0' || text.data[i] > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text.data[i] - '0', &value))
            return false;
    }
    if (text.length == 0 || value > max)
        return false;
    *number = value;
    return true;
}

bool slice_to_string(struct slice text, char *string, size_t size)
{
    if (text.length >= size || (text.length && memchr(text.data, '\0', text.length)))
        return false;
    if (text.length)
        memcpy(string, text.data, text.length);
    string[text.length] = '\0';
    return true;
}
