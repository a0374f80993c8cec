/* Bans, allows and overrides as the fields of one hash, in text that redis-cli shows plainly:
 *
 *   ban 192.0.2.0/24            SINCE UNTIL STRIKES REASON
 *   allow 192.0.2.7/32          the same
 *   override 0pro\nlinks        COUNT PERIOD BURST UNTIL TARGET\nLIMIT */
#pragma once

#include "store/backend.h"

void rule_append_access_name(struct buffer *text, enum access_list list,
                             const struct prefix *prefix);
void rule_append_access_value(struct buffer *text, const struct access_entry *entry);
void rule_append_override_name(struct buffer *text, const struct override *override);
void rule_append_override_value(struct buffer *text, const struct override *override);

/* False for a rule of another sort, or one that is not valid. An empty value is a removal, with
 * `until_us` 0. What is read points into the texts; `value` is followed by a NUL. */
bool rule_read_access(struct slice name, struct slice value, struct access_entry *entry);
bool rule_read_override(struct slice name, struct slice value, struct override *override);
