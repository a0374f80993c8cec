/* Bans and allows that have been copied out of a table, so that they need no lock. */
#pragma once

#include "base/buffer.h"
#include "store/records.h"

/* Entries with their own copies of their reasons. All zeros is an empty list. */
struct access_copies {
    struct buffer entries;
    struct buffer reasons;
};

void access_copies_add(struct access_copies *copies, const struct access_entry *entry);
size_t access_copies_count(const struct access_copies *copies);
bool access_copies_failed(const struct access_copies *copies);
/* Valid until the next addition. NULL if there are none, or if memory ran out. */
struct access_entry *access_copies_items(struct access_copies *copies);
void access_copies_free(struct access_copies *copies);
