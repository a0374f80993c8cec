#include "base/text.h"

enum { WORD_MAX = 64 };

/* The length of the UTF-8 character at the front, or 0 if it is not well formed. */
static size_t character_length(struct slice text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;

    if (bytes[0] < 0x80)
        return 1;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint8_t low = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
    uint8_t high = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;

    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || text.length < length || bytes[1] < low ||
        bytes[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* The code of the C0 or C1 control character at the front, or -1. */
static int control_code(struct slice text, size_t length)
{
    const uint8_t *bytes = (const uint8_t *)text.data;

    if (length == 1 && (bytes[0] < 0x20 || bytes[0] == 0x7f))
        return bytes[0];
    return length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0 ? bytes[1] : -1;
}

bool text_is_utf8(struct slice text)
{
    for (size_t length; text.length; text = slice_after(text, length)) {
        length = character_length(text);
        if (length == 0)
            return false;
    }
    return true;
}

bool text_is_printable(struct slice text)
{
    for (size_t length; text.length; text = slice_after(text, length)) {
        length = character_length(text);
        if (length == 0 || control_code(text, length) >= 0)
            return false;
    }
    return true;
}

struct slice text_skip_bom(struct slice text)
{
    slice_skip_fold(&text, SLICE("\xef\xbb\xbf"));
    return text;
}

void text_append_printable(struct buffer *buffer, struct slice text)
{
    for (size_t length; text.length; text = slice_after(text, MAX(length, 1))) {
        length = character_length(text);

        int code = length ? control_code(text, length) : (uint8_t)text.data[0];
        if (code >= 0)
            buffer_printf(buffer, "\\x%02x", (unsigned)code);
        else
            buffer_append(buffer, (struct slice){text.data, length});
    }
}

void text_append_json(struct buffer *buffer, struct slice text)
{
    buffer_append(buffer, SLICE("\""));
    for (size_t length; text.length; text = slice_after(text, MAX(length, 1))) {
        length = character_length(text);

        int code = length ? control_code(text, length) : 0xfffd;
        if (code >= 0) {
            buffer_printf(buffer, "\\u%04x", (unsigned)code);
            continue;
        }
        if (text.data[0] == '"' || text.data[0] == '\\')
            buffer_append(buffer, SLICE("\\"));
        buffer_append(buffer, (struct slice){text.data, length});
    }
    buffer_append(buffer, SLICE("\""));
}

/* Edits that turn one word into the other, where swapping two neighbours is one edit. */
static size_t edit_distance(struct slice a, struct slice b)
{
    uint8_t edits[WORD_MAX + 1][WORD_MAX + 1];

    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (uint8_t)(i + j);
                continue;
            }
            int differs = ascii_lower(a.data[i - 1]) != ascii_lower(b.data[j - 1]);
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;

            best = MIN(best, edits[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a.length][b.length];
}

const char *text_nearest(struct slice typed, const char *const *names, size_t count)
{
    const char *nearest = NULL;
    size_t fewest = typed.length / 3 + 2;

    for (size_t i = 0; i < count && typed.length <= WORD_MAX; i++) {
        struct slice name = slice_of(names[i]);
        size_t edits = name.length <= WORD_MAX ? edit_distance(typed, name) : SIZE_MAX;

        if (edits < fewest) {
            fewest = edits;
            nearest = names[i];
        }
    }
    return nearest;
}
