#include "policy/target.h"

#include "base/macros.h"
#include "policy/route.h"

enum { LONGEST = PATH_SEGMENT_BYTES_MAX + 1 };

/* Bytes that every server reads as themselves, wherever they are in a segment. */
static const bool is_plain[256] = {
    ['!'] = true,         ['"'] = true,         ['$'] = true,         ['&' ... '.'] = true,
    ['0' ... ':'] = true, ['<' ... '>'] = true, ['@' ... '['] = true, [']' ... '~'] = true,
};

/* Letters that Unicode's case mappings turn into ASCII ones. */
static const struct {
    struct slice spelling;
    char letter;
} look_alikes[] = {
    {SLICE_INIT("\u212a"), 'k'},
    {SLICE_INIT("\u017f"), 's'},
    {SLICE_INIT("\u0131"), 'i'},
    {SLICE_INIT("\u0130"), 'i'},
};

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    digit = ascii_lower(digit);
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* Takes one byte or escape from the front. A broken escape gives -1, and only its "%" is taken. */
static int take_decoded(struct slice *text)
{
    const char *next = text->data;

    *text = slice_after(*text, 1);
    if (*next != '%')
        return (uint8_t)*next;
    if (text->length < 2 || hex_value(next[1]) < 0 || hex_value(next[2]) < 0)
        return -1;
    *text = slice_after(*text, 2);
    return hex_value(next[1]) * 16 + hex_value(next[2]);
}

static bool add_segment(struct path *path, struct slice segment)
{
    if (segment.length == 0)
        return true;
    if (segment.length <= 2 && segment.data[0] == '.' && segment.data[segment.length - 1] == '.')
        return false;
    if (path->count <= PATH_SEGMENTS_MAX)
        path->segments[path->count++] = segment;
    return true;
}

/* A segment that is being decoded. */
struct segment {
    char *data;
    size_t length;
    size_t solid_length; /* without the blanks at its end */
    bool in_parameters;
};

static void fold_last_letter(struct segment *segment)
{
    for (size_t i = 0; i < COUNT_OF(look_alikes); i++) {
        struct slice spelling = look_alikes[i].spelling;

        if (segment->length >= spelling.length &&
            !memcmp(segment->data + segment->length - spelling.length, spelling.data,
                    spelling.length)) {
            segment->length -= spelling.length;
            segment->data[segment->length++] = look_alikes[i].letter;
            return;
        }
    }
}

static void extend_segment(struct segment *segment, int byte, bool loosely)
{
    bool is_blank = loosely && byte <= ' ';

    if (segment->in_parameters || (is_blank && segment->length == 0))
        return;
    if (segment->length < LONGEST) {
        segment->data[segment->length++] = (char)byte;
        if (loosely && byte >= 0x80)
            fold_last_letter(segment);
    }
    if (!is_blank)
        segment->solid_length = segment->length;
}

static unsigned habits_that_affect(int byte)
{
    if (byte == '/')
        return PATH_SPLITS_AT_ESCAPED_SLASH;
    if (byte == ';')
        return PATH_DROPS_PARAMETERS | PATH_DROPS_UNDECODED | PATH_ENDS_AT_SEMICOLON;
    /* The others are the first bytes of the look-alikes. */
    return byte <= ' ' || byte == 0xe2 || byte == 0xc4 || byte == 0xc5 ? PATH_LOOSENS_SEGMENTS : 0;
}

/* Adds the segments of `raw`, which has no slash but escaped ones. `spare` is for those past the
 * last that is kept, which must still be checked. */
static bool decode_segments(struct slice raw, unsigned reading, struct path *path)
{
    char spare[LONGEST];

    while (raw.length) {
        struct segment segment = {
            .data = path->count <= PATH_SEGMENTS_MAX ? path->decoded[path->count] : spare};

        while (raw.length) {
            char sent = raw.data[0];
            int byte = take_decoded(&raw);

            if (byte <= 0 || byte == '\\' || sent == '#' || (uint8_t)sent <= ' ' || sent == 0x7f)
                return false;
            path->habits |= habits_that_affect(byte);
            if (byte == '/' && (reading & PATH_SPLITS_AT_ESCAPED_SLASH))
                break;
            if (byte == ';' && (reading & PATH_DROPS_PARAMETERS))
                segment.in_parameters = true;
            extend_segment(&segment, byte, reading & PATH_LOOSENS_SEGMENTS);
        }
        if (!add_segment(path, (struct slice){segment.data, segment.solid_length}))
            return false;
    }
    return true;
}

bool path_read(struct slice target, unsigned reading, struct path *path)
{
    const char *next = target.data;
    const char *end = target.data + target.length;
    bool has_ended = false;

    path->count = 0;
    path->habits = 0;
    while (next < end && *next == '/') {
        struct slice raw = {++next, 0};

        while (next < end && is_plain[(uint8_t)*next])
            next++;

        const char *plain_end = next;
        while (next < end && *next != '/' && *next != '?')
            next++;
        raw.length = (size_t)(next - raw.data);
        if (has_ended)
            continue;
        if (next == plain_end) {
            if (!add_segment(path, raw))
                return false;
            continue;
        }
        if (reading & (PATH_DROPS_UNDECODED | PATH_ENDS_AT_SEMICOLON)) {
            struct slice parameters = raw;

            raw = slice_cut(&parameters, ';');
            has_ended = (reading & PATH_ENDS_AT_SEMICOLON) && raw.data + raw.length < next;
        }
        if (!decode_segments(raw, reading, path))
            return false;
    }
    path->query = (struct slice){next + (next < end), (size_t)(end - next) - (next < end)};
    return path->query.length == 0 || !memchr(path->query.data, '#', path->query.length);
}

static bool is_host_byte(char byte, bool in_brackets)
{
    char letter = ascii_lower(byte);

    return (letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') || byte == '.' ||
           byte == '-' || byte == '_' || (in_brackets && byte == ':');
}

bool host_read(struct slice header, struct slice *host)
{
    bool in_brackets = header.length && header.data[0] == '[';
    size_t length = in_brackets;

    while (length < header.length && is_host_byte(header.data[length], in_brackets))
        length++;
    if (in_brackets && (length == header.length || header.data[length++] != ']'))
        return false;
    for (size_t i = length; i < header.length; i++)
        if (i == length ? header.data[i] != ':' : header.data[i] < '0' || header.data[i] > '9')
            return false;
    while (length && header.data[length - 1] == '.')
        length--;
    *host = (struct slice){header.data, length};
    return true;
}

char query_take_byte(struct slice *text)
{
    bool is_plus = text->data[0] == '+';
    int byte = take_decoded(text);

    return (char)(is_plus ? ' ' : byte < 0 ? '%' : byte);
}

struct slice query_decode(struct slice value, char *decoded)
{
    size_t length = 0;

    while (value.length)
        decoded[length++] = query_take_byte(&value);
    return (struct slice){decoded, length};
}

static bool decodes_to(struct slice sent, struct slice name)
{
    size_t length = 0;

    while (sent.length)
        if (length == name.length ||
            ascii_lower(query_take_byte(&sent)) != ascii_lower(name.data[length++]))
            return false;
    return length == name.length;
}

bool query_next(struct slice *query, struct slice name, struct slice *value)
{
    while (query->length) {
        struct slice parameter = slice_cut(query, '&');

        if (decodes_to(slice_cut(&parameter, '='), name)) {
            *value = parameter;
            return true;
        }
    }
    return false;
}
