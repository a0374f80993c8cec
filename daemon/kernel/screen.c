#include "kernel/screen.h"

#include <stdlib.h>

/* A prefix that spans more than 2^10 regions is tried for every address. */
enum { SPAN_BITS_MAX = 10 };

/* Lengths are only ever appended, so a bit in a cell keeps its meaning. */
static uint32_t bit_for_length(struct list_screen *screen, unsigned bits)
{
    uint32_t position = 0;

    while (position < screen->length_count && screen->lengths[position].bits != bits)
        position++;
    if (position == screen->length_count) {
        screen->lengths[position] = (struct list_length){filter_address_mask(bits), bits};
        if (position < COUNT_OF(screen->first_lengths))
            screen->first_lengths[list_place_of(1U << position)] = screen->lengths[position];
        SHARED_STORE(screen->length_count, position + 1);
    }
    return 1U << position % 32;
}

void screen_admit(struct list_screen *screens, const struct list_entry *entry)
{
    enum list_family family = filter_address_is_v4(entry->address) ? LIST_V4 : LIST_V6;
    struct list_screen *screen = &screens[family];
    uint32_t bit = bit_for_length(screen, entry->bits);
    int region_bits = family == LIST_V4 ? ADDRESS_V4_OFFSET_BITS + LIST_REGION_BITS : 32;
    int span_bits = MAX(region_bits - entry->bits, 0);

    if (span_bits > SPAN_BITS_MAX) {
        screen->everywhere |= bit;
        return;
    }
    /* Its regions differ only in their low bits, folded or not. */
    uint32_t first = list_region(entry->address, family) >> span_bits << span_bits;

    for (uint32_t i = 0; i < 1U << span_bits; i++)
        screen->cells[first + i] |= bit;
}

void screen_rebuild(struct list_screen *screens, const struct list_entry *entries, size_t count)
{
    struct list_screen *fresh = calloc(LIST_FAMILY_COUNT, sizeof *fresh);

    if (!fresh)
        return;
    for (size_t family = 0; family < LIST_FAMILY_COUNT; family++) {
        fresh[family].length_count = screens[family].length_count;
        memcpy(fresh[family].lengths, screens[family].lengths, sizeof fresh->lengths);
    }
    for (size_t i = 0; i < count; i++) {
        if (entries[i].until_us)
            screen_admit(fresh, &entries[i]);
    }
    for (size_t family = 0; family < LIST_FAMILY_COUNT; family++) {
        SHARED_STORE(screens[family].everywhere, fresh[family].everywhere);
        for (size_t region = 0; region < LIST_REGIONS; region++) {
            if (screens[family].cells[region] != fresh[family].cells[region])
                SHARED_STORE(screens[family].cells[region], fresh[family].cells[region]);
        }
    }
    free(fresh);
}
