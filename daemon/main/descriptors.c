#include "main/descriptors.h"

#include <unistd.h>

bool descriptors_add(struct descriptors *list, struct held held)
{
    if (!buffer_reserve(&list->items, sizeof held)) {
        close(held.descriptor);
        return false;
    }
    buffer_append(&list->items, (struct slice){(const char *)&held, sizeof held});
    return true;
}

struct held *descriptors_find(const struct descriptors *list, enum purpose purpose)
{
    for (size_t i = 0; i < descriptors_count(list); i++)
        if (descriptors_at(list, i)->purpose == purpose)
            return descriptors_at(list, i);
    return NULL;
}

int descriptors_take(struct descriptors *list, enum purpose purpose)
{
    struct held *held = descriptors_find(list, purpose);

    if (!held)
        return -1;
    held->purpose = PURPOSE_NONE;
    return held->descriptor;
}

void descriptors_close(struct descriptors *list)
{
    for (size_t i = 0; i < descriptors_count(list); i++)
        if (descriptors_at(list, i)->purpose != PURPOSE_NONE)
            close(descriptors_at(list, i)->descriptor);
    buffer_free(&list->items);
}
