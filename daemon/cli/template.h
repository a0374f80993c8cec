/* Turns the daemon's JSON into text for a terminal.
 *
 *   {store.kind}   a field, or "-" if it is null. A name that ends in _s is a length of time, an
 *                  array is joined by commas, and an object lists its counts that are not zero
 *   {keys#key}     a count with its noun: "1 key", "2 keys"
 *   {?tls}         nothing; it only has to be set
 *   [this|that]    the first choice whose fields are all set (not null, false, 0 or empty), if any
 *
 * A field's control characters are escaped, so every tab and line end comes from the template. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

void template_expand(struct buffer *text, const char *template, const cJSON *object);

/* The field at a dotted path, or NULL. The empty path is the object itself. */
const cJSON *template_find(const cJSON *object, struct slice path);
