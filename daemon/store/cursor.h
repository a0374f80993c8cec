/* A page's cursor as the bytes of the last record shown. No bytes mean the start, or the end. */
#pragma once

#include <sodium.h>

#include "store/admin.h"

static inline void cursor_write(struct store_page *page, const void *bytes, size_t length)
{
    sodium_bin2hex(page->cursor, sizeof page->cursor, bytes, length);
}

static inline bool cursor_read(const struct store_page *page, void *bytes, size_t size,
                               size_t *length)
{
    return sodium_hex2bin(bytes, size, page->cursor, strnlen(page->cursor, sizeof page->cursor),
                          NULL, length, NULL) == 0;
}
