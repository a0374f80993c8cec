/* Writes the bans, allows and exempt prefixes that the program reads as they change.
 * include/filter_lists.h has the layout. The table is the only copy. */
#pragma once

#include <pthread.h>

#include "kernel/program.h"

struct list_edit {
    enum list_kind kind;
    struct prefix prefix;
    int64_t until_us; /* 0 removes */
};

struct lists {
    struct program *program;
    pthread_mutex_t lock;
    uint32_t highest; /* entries above it have never been used */
    /* A queue of freed entries. They wait their turn, as a packet may still be reading one. */
    uint32_t *freed;
    size_t freed_first, freed_count;
    size_t removals; /* since the screens were last rebuilt */
    _Atomic uint32_t bans, allows, exempt;
};

int lists_open(struct lists *lists, struct program *program, struct error *error);
void lists_close(struct lists *lists);

/* Applies the edits in order, all or none. Uses `edits` as scratch space. Any thread. */
int lists_edit(struct lists *lists, struct list_edit *edits, size_t count, struct error *error);

/* After enough removals, clears what they have left in the screens. Never waits for an edit. */
void lists_tidy(struct lists *lists);

/* Of the live entries of these kinds that cover an address, the one that lasts longest. Takes no
 * lock. */
bool lists_find_covering(const struct lists *lists, const struct address *address, unsigned kinds,
                         struct list_edit *found);
