#include "base/line.h"

struct slice line_cut(struct slice *text)
{
    struct slice line = {text->data, 0};

    while (line.length < text->length && line.data[line.length] != '\n' &&
           line.data[line.length] != '\r')
        line.length++;
    *text = slice_after(*text, line.length);
    slice_skip_fold(text, SLICE("\r"));
    slice_skip_fold(text, SLICE("\n"));
    return line;
}
