/* The limits in force, and the overrides among them, as replies show them. */
#pragma once

#include "control/call.h"
#include "gate/allowance.h"

/* These three run on the reactor. The second follows a step that has set `call->account`. */
call_handler limits_list, limits_of_account;

/* Writes `overrides`, the first few of them, and `overrides_left_out`. */
void limits_put_overrides(struct call *call);

/* As the API spells it, which is also the name of its argument. */
const char *limits_scope_name(enum override_scope scope);

/* The limit of this name in any letter case, or NULL. */
const struct limit *limits_find(struct limit_list limits, struct slice name);

/* KERNEL_LIMIT_COUNT if there is none. */
size_t limits_find_in_kernel(struct slice name);

/* These write members into the open object. */
void limits_put_place(struct json_writer *reply, const struct override *place);
void limits_put_numbers(struct json_writer *reply, struct rate rate, uint32_t burst);
void limits_put_allowance(struct json_writer *reply, const struct allowance *allowance);
