#include "cli/columns.h"

#include <wchar.h>

#include "base/macros.h"

enum { COLUMNS_MAX = 12, GAP = 2 };

static size_t width_of(struct slice text)
{
    size_t width = 0;

    while (text.length) {
        wchar_t character = (unsigned char)text.data[0];
        size_t length =
            character < 0x80 ? 1 : mbrtowc(&character, text.data, text.length, &(mbstate_t){0});
        int cells = length <= text.length ? wcwidth(character) : 1;

        width += (size_t)(cells < 0 ? 1 : cells);
        text = slice_after(text, length <= text.length ? length : 1);
    }
    return width;
}

/* Measures the table at the front, and returns its number of lines, which may be 0. A line's last
 * cell is not padded, so it widens no column. */
static size_t measure_table(struct slice text, size_t widths[static COLUMNS_MAX])
{
    size_t count = 0;

    for (; text.length; count++) {
        struct slice line = slice_cut(&text, '\n');

        if (!memchr(line.data, '\t', line.length))
            break;
        for (size_t column = 0; line.length && column < COLUMNS_MAX; column++) {
            size_t width = width_of(slice_cut(&line, '\t'));

            if (line.length)
                widths[column] = MAX(widths[column], width);
        }
    }
    return count;
}

static void print_line(struct slice line, const size_t widths[static COLUMNS_MAX], FILE *stream)
{
    for (size_t column = 0; line.length; column++) {
        struct slice cell = slice_cut(&line, '\t');

        fwrite(cell.data, 1, cell.length, stream);
        if (line.length && column < COLUMNS_MAX)
            fprintf(stream, "%*s", (int)(widths[column] + GAP - width_of(cell)), "");
    }
    fputc('\n', stream);
}

void columns_print(struct slice text, FILE *stream)
{
    while (text.length) {
        size_t widths[COLUMNS_MAX] = {0};
        size_t count = measure_table(text, widths);

        for (size_t i = 0; i < MAX(count, 1); i++)
            print_line(slice_cut(&text, '\n'), widths, stream);
    }
}
