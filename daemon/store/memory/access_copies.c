#include "store/memory/access_copies.h"

void access_copies_add(struct access_copies *copies, const struct access_entry *entry)
{
    buffer_append(&copies->entries, (struct slice){(const char *)entry, sizeof *entry});
    buffer_append(&copies->reasons, (struct slice){entry->reason, strlen(entry->reason) + 1});
}

size_t access_copies_count(const struct access_copies *copies)
{
    return copies->entries.length / sizeof(struct access_entry);
}

struct access_entry *access_copies_items(struct access_copies *copies)
{
    struct access_entry *entries = (void *)copies->entries.data;
    const char *reason = copies->reasons.data;

    if (access_copies_failed(copies))
        return NULL;
    for (size_t i = 0; i < access_copies_count(copies); i++) {
        entries[i].reason = reason;
        reason += strlen(reason) + 1;
    }
    return entries;
}

void access_copies_free(struct access_copies *copies)
{
    buffer_free(&copies->entries);
    buffer_free(&copies->reasons);
}

bool access_copies_failed(const struct access_copies *copies)
{
    return copies->entries.failed || copies->reasons.failed;
}
