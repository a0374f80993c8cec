#include "base/header.h"

enum header_id header_identify(struct slice name)
{
#define NAME(id, text)                                                                             \
    if (name.length == sizeof(text) - 1 && slice_equal_fold(name, SLICE(text)))                    \
        return HEADER_##id;
    HEADER_NAMES(NAME)
#undef NAME
    return HEADER_OTHER;
}

const struct header *header_find(struct header_list list, enum header_id id)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].id == id)
            return &list.items[i];
    return NULL;
}

const struct header *header_find_named(struct header_list list, struct slice name)
{
    for (size_t i = 0; i < list.count; i++)
        if (slice_equal_fold(list.items[i].name, name))
            return &list.items[i];
    return NULL;
}

bool header_value_lists(struct slice value, struct slice token)
{
    while (value.length)
        if (slice_equal_fold(slice_trim(slice_cut(&value, ',')), token))
            return true;
    return false;
}
