/* A list either fails with a printable line, or survives being written out and read again. */
#include <assert.h>
#include <stdlib.h>

#include "base/prefix_list.h"
#include "base/text.h"
#include "fuzz/target.h"
#include "policy/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_free) struct buffer written = {0};
    struct prefix *prefixes;
    struct prefix *again;
    size_t count;
    size_t count_again;
    struct error error;

    if (prefix_list_parse((struct slice){(const char *)data, size}, &prefixes, &count, &error) <
        0) {
        text_append_printable(&written, slice_of(error.text));
        assert(slice_equal(buffer_slice(&written), slice_of(error.text)));
        assert(strncmp(error.text, "line ", 5) == 0);
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        char text[ADDRESS_TEXT_MAX];

        buffer_printf(&written, "%s\n", prefix_format(&prefixes[i], text));
    }

    int result = prefix_list_parse(buffer_slice(&written), &again, &count_again, &error);
    assert(result == 0 && count_again == count);
    assert(count == 0 || memcmp(prefixes, again, count * sizeof *prefixes) == 0);

    struct prefix_set set = prefix_set_make(again, count);
    for (size_t i = 0; i < count; i++)
        assert(prefix_set_contains(&set, &prefixes[i].address));
    free(prefixes);
    free(again);
    return 0;
}
