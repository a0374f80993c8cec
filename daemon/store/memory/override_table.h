/* Overrides in memory. Only the names of accounts compare with regard to case.
 *
 * Any thread may call anything. Readers share no lock. */
#pragma once

#include "store/admin.h"

#define OVERRIDE_IDENTITY_MAX (2 + OVERRIDE_TARGET_SIZE + LIMIT_NAME_SIZE)

struct override_table;
struct override_node;

/* Text that is the same for two valid overrides just if one replaces the other: the scope's digit,
 * the target, a newline and the limit, with names in lower case. Not ended by a NUL. */
struct slice override_identity(const struct override *override,
                               char text[static OVERRIDE_IDENTITY_MAX]);

struct override_table *override_table_create(void); /* NULL without memory */
void override_table_destroy(struct override_table *table);

/* Sets `wanted->values` from the override in force with its scope, target and limit. */
bool override_table_find(struct override_table *table, struct override *wanted, int64_t now_us);

/* Shows those in force. `visit` may find overrides, and must not change any. */
void override_table_visit(struct override_table *table, int64_t now_us, override_visitor *visit,
                          void *context);

/* Preparing takes the memory and checks the bound, so that committing cannot fail. A node that is
 * not committed must be abandoned. Committing says whether anything changed. */
int override_table_prepare(struct override_table *table, const struct override *override,
                           struct override_node **node, struct error *error);
bool override_table_commit(struct override_table *table, struct override_node *node);
void override_table_abandon(struct override_table *table, struct override_node *node);

/* These say whether they removed any. An empty `limit` stands for all of the target's. */
bool override_table_remove(struct override_table *table, const struct override *override);
bool override_table_expire(struct override_table *table, int64_t now_us);

/* Together they remove all that is not committed between the two calls. */
void override_table_mark(struct override_table *table);
bool override_table_remove_marked(struct override_table *table);

size_t override_table_count(struct override_table *table);
