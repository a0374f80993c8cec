/* Memory that is freed all at once. All zeros is an empty arena. */
#pragma once

#include "base/slice.h"

struct arena {
    struct arena_block *blocks;
};

/* Zeroed room for `count` items, or NULL without memory. */
void *arena_allocate(struct arena *arena, size_t count, size_t size);

/* A copy that is also ended by a NUL, or NULL without memory. */
char *arena_copy(struct arena *arena, struct slice text);

void arena_free(struct arena *arena);
