#include "control/monitor/page.h"

#include <sodium.h>

EMBED_TEXT(page_markup, "daemon/control/monitor/page.html");
EMBED_TEXT(page_style, "daemon/control/monitor/page.css");
EMBED_TEXT(page_script, "daemon/control/monitor/page.js");

/* Copies the markup as far as the element's closing tag, fills the element, and admits that. */
static void fill(struct page *page, const char **markup, const char *closing_tag,
                 const char *directive, const char *content)
{
    const char *place = strstr(*markup, closing_tag);
    unsigned char hash[crypto_hash_sha256_BYTES];
    char encoded[sodium_base64_ENCODED_LEN(sizeof hash, sodium_base64_VARIANT_ORIGINAL)];

    buffer_append(&page->html, (struct slice){*markup, (size_t)(place - *markup)});
    buffer_append(&page->html, slice_of(content));
    *markup = place;

    crypto_hash_sha256(hash, (const unsigned char *)content, strlen(content));
    sodium_bin2base64(encoded, sizeof encoded, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL);
    buffer_printf(&page->security_policy, "; %s 'sha256-%s'", directive, encoded);
}

bool page_build(struct page *page)
{
    const char *markup = page_markup;

    *page = (struct page){0};
    buffer_append(&page->security_policy,
                  SLICE("default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; "
                        "form-action 'none'; frame-ancestors 'none'; "
                        "require-trusted-types-for 'script'"));
    fill(page, &markup, "</style>", "style-src", page_style);
    fill(page, &markup, "</script>", "script-src", page_script);
    buffer_append(&page->html, slice_of(markup));
    return !page->html.failed && !page->security_policy.failed;
}

void page_free(struct page *page)
{
    buffer_free(&page->html);
    buffer_free(&page->security_policy);
}
