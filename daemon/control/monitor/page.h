/* The status page: one document, made of page.html, page.css and page.js. */
#pragma once

#include "base/buffer.h"

struct page {
    struct buffer html;
    /* The Content-Security-Policy. It admits the page's own style and script, by their hashes. */
    struct buffer security_policy;
};

/* False without memory. Free it either way. */
bool page_build(struct page *page);
void page_free(struct page *page);
