#include "policy/arena.h"

#include <stddef.h>
#include <stdlib.h>

/* Each allocation is a block of its own, so the sanitizers see its edges. */
struct arena_block {
    struct arena_block *next;
    max_align_t contents[];
};

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    struct arena_block *block;
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->contents;
}

char *arena_copy(struct arena *arena, struct slice text)
{
    char *copy = arena_allocate(arena, text.length + 1, 1);

    if (copy && text.length)
        memcpy(copy, text.data, text.length);
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;

        arena->blocks = block->next;
        free(block);
    }
}
