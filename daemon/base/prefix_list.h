/* Reads lists of one address or prefix a line, as public block lists and CDNs publish them. */
#pragma once

#include "base/address.h"

/* Blank lines, a byte order mark, CRLF, and comments after `#`, `;` or `//` are passed over.
 * An error names its line. The caller frees `*prefixes`. */
int prefix_list_parse(struct slice text, struct prefix **prefixes, size_t *count,
                      struct error *error);
