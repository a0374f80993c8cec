#include "base/prefix_list.h"

#include "base/line.h"
#include "base/text.h"

/* Longer than any prefix, and short enough to quote. */
enum { QUOTED_MAX = 80 };

static struct slice without_comment(struct slice line)
{
    for (size_t i = 0; i < line.length; i++) {
        bool slashes = line.data[i] == '/' && i + 1 < line.length && line.data[i + 1] == '/';

        if (line.data[i] == '#' || line.data[i] == ';' || slashes)
            return (struct slice){line.data, i};
    }
    return line;
}

/* Parses the entry as it would be quoted, so that an error holds no control characters. */
static int parse_entry(struct slice entry, struct buffer *scratch, struct prefix *prefix,
                       struct error *error)
{
    scratch->length = 0;
    text_append_printable(scratch, (struct slice){entry.data, MIN(entry.length, QUOTED_MAX)});
    if (entry.length > QUOTED_MAX)
        buffer_append(scratch, SLICE("…"));
    return scratch->failed ? error_no_memory(error)
                           : prefix_parse(buffer_slice(scratch), prefix, error);
}

int prefix_list_parse(struct slice text, struct prefix **prefixes, size_t *count,
                      struct error *error)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    CLEANUP(buffer_free) struct buffer scratch = {0};

    for (size_t line = 1; text.length; line++) {
        /* Lists that were joined end to end have a byte order mark at each seam. */
        struct slice entry = slice_trim(without_comment(text_skip_bom(line_cut(&text))));
        struct prefix prefix;

        if (entry.length == 0)
            continue;

        int result = parse_entry(entry, &scratch, &prefix, error);
        if (result < 0)
            return error_locate(error, result, "line %zu", line);
        buffer_append(&list, (struct slice){(const char *)&prefix, sizeof prefix});
        if (list.failed)
            return error_no_memory(error);
    }
    *prefixes = (struct prefix *)list.data;
    *count = list.length / sizeof **prefixes;
    list.data = NULL;
    return 0;
}
